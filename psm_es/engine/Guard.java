package psm_es;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.opensearch.Version;
import org.opensearch.cluster.node.DiscoveryNode;
import org.opensearch.common.network.NetworkService;
import org.opensearch.common.settings.Settings;
import org.opensearch.common.util.PageCacheRecycler;
import org.opensearch.common.util.concurrent.ThreadContext;
import org.opensearch.core.action.ActionListener;
import org.opensearch.core.common.io.stream.NamedWriteableRegistry;
import org.opensearch.core.indices.breaker.CircuitBreakerService;
import org.opensearch.core.rest.RestStatus;
import org.opensearch.plugins.ActionPlugin;
import org.opensearch.plugins.NetworkPlugin;
import org.opensearch.plugins.Plugin;
import org.opensearch.rest.BytesRestResponse;
import org.opensearch.rest.RestChannel;
import org.opensearch.rest.RestHandler;
import org.opensearch.rest.RestHeaderDefinition;
import org.opensearch.rest.RestRequest;
import org.opensearch.telemetry.tracing.Tracer;
import org.opensearch.threadpool.ThreadPool;
import org.opensearch.transport.TcpChannel;
import org.opensearch.transport.TcpServerChannel;
import org.opensearch.transport.TcpTransport;
import org.opensearch.transport.Transport;
import org.opensearch.transport.client.node.NodeClient;

/** The local engine's plugin: HTTP needs the owner's secret, and the port for other nodes is never opened. */
public final class Guard extends Plugin implements ActionPlugin, NetworkPlugin {
    /** The SHA-256 of the one Authorization header that is accepted. */
    private final byte[] digest = HexFormat.of().parseHex(System.getProperty("psm_es.digest"));

    @Override
    public UnaryOperator<RestHandler> getRestHandlerWrapper(ThreadContext context, Set<RestHeaderDefinition> headers) {
        return handler -> new RestHandler.Wrapper(handler) {
            @Override
            public void handleRequest(RestRequest request, RestChannel channel, NodeClient client) throws Exception {
                if (request.header("Origin") != null) {
                    // A browser that was once given the secret would send it along for any page.
                    channel.sendResponse(new BytesRestResponse(RestStatus.FORBIDDEN, "Web pages may not ask here.\n"));
                } else if (knowsSecret(request)) {
                    super.handleRequest(request, channel, client);
                } else {
                    String advice = "Use the address that `psm-es engine start` prints.\n";
                    BytesRestResponse refusal = new BytesRestResponse(RestStatus.UNAUTHORIZED, advice);
                    refusal.addHeader("WWW-Authenticate", "Basic realm=\"psm-es\"");
                    channel.sendResponse(refusal);
                }
            }
        };
    }

    private boolean knowsSecret(RestRequest request) throws Exception {
        byte[] given = Objects.toString(request.header("Authorization"), "").getBytes(StandardCharsets.UTF_8);
        return MessageDigest.isEqual(digest, MessageDigest.getInstance("SHA-256").digest(given));
    }

    /** A single node hands requests to itself directly, so it needs an address but no socket. */
    @Override
    public Map<String, Supplier<Transport>> getTransports(Settings settings, ThreadPool threads,
            PageCacheRecycler pages, CircuitBreakerService breakers, NamedWriteableRegistry registry,
            NetworkService network, Tracer tracer) {
        return Map.of("closed", () -> new TcpTransport(
                settings, Version.CURRENT, threads, pages, breakers, registry, network, tracer) {
            @Override
            protected void doStart() {
                profileSettings.forEach(this::bindServer);
            }

            @Override
            protected TcpServerChannel bind(String name, InetSocketAddress address) {
                return new Unbound(address, new CompletableFuture<>());
            }

            @Override
            protected TcpChannel initiateChannel(DiscoveryNode node) throws IOException {
                throw new IOException("The local engine connects to no other node.");
            }

            @Override
            protected void stopInternal() {}
        });
    }

    private record Unbound(InetSocketAddress getLocalAddress, CompletableFuture<Void> closed)
            implements TcpServerChannel {
        @Override
        public void close() {
            closed.complete(null);
        }

        @Override
        public void addCloseListener(ActionListener<Void> listener) {
            closed.thenAccept(listener::onResponse);
        }

        @Override
        public boolean isOpen() {
            return !closed.isDone();
        }
    }
}
