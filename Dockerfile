FROM python:3.12-slim
COPY . /source
RUN pip install --no-cache-dir "/source[video]" && rm -r /source \
    && useradd --create-home psm && mkdir /data && chown psm /data
USER psm
ENV PSM_ES_HOME=/data/home PSM_ES_CACHE=/data/downloads HF_HOME=/data/hub
VOLUME /data
ENTRYPOINT ["psm-es"]
