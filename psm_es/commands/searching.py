"""`search`, `annotate`, `show` and `concepts`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from psm_es.commands.shared import json_option, plain, print_json, say, with_collection
from psm_es.errors import BadImage

if TYPE_CHECKING:
    from psm_es.ranker import Ranker
    from psm_es.results import Hit, PredictedWord
    from psm_es.store.collection import Collection


def _ranker(collection: "Collection") -> "Ranker":
    from psm_es.ranker import Ranker

    return Ranker(collection.engine, collection.name)


def _allow_large_images() -> None:
    from psm_es.images.decoding import allow_large_images

    allow_large_images()


def _words(words: "list[PredictedWord]") -> str:
    return ", ".join(f"{entry['word']} {entry['probability']:.2f}" for entry in words)


def _print_hits(hits: "list[Hit]") -> None:
    from psm_es.document.shown import where

    for hit in hits:
        name = f"{hit['id']} ({where(hit)})" if where(hit) else hit["id"]
        say(f"{hit['score']:8.2f}  {name}  {hit['title'] or ', '.join(hit['tags'])}".rstrip())
        say(*(f"{reason['points']:+16.2f}  {reason['kind']}: {reason['name']}" for reason in hit.get("why", ())))


# Unknown options are words, so that `-people` needs no quotes.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("query", nargs=-1)
@click.option("--like", multiple=True, metavar="FILE_OR_ID", help="An example image. May be repeated.")
@click.option("--region", metavar="L,T,W,H", help="Only this part of each example, as fractions: 0.5,0,0.5,1.")
@click.option("--size", default=20, show_default=True, help="How many hits.")
@click.option("--offset", default=0, help="How many hits to pass over.")
@click.option("--sort", metavar="FIELD", help="Order the matches by a field; -FIELD for descending.")
@click.option("--all", "everything", is_flag=True, help="Show the nearest, with no cut-off and no folding of copies.")
@click.option(
    "--strictness", type=click.FloatRange(0, 1), help="From 0 for more hits to 1 for the surest. Default: 0.5."
)
@click.option("--literal", is_flag=True, help="Read -, :, ^ and quotes as plain text.")
@click.option("--explain", is_flag=True, help="Say what gave each hit its score.")
@click.option("--dsl", is_flag=True, help="Print the engine query instead.")
@json_option
@with_collection
def search(
    collection: "Collection",
    query: tuple[str, ...],
    like: tuple[str, ...],
    everything: bool,
    dsl: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Find images by words, sentences and example images."""
    if unknown := next((word for word in query if word.startswith("--") and " " not in word), None):
        raise click.NoSuchOption(unknown)
    ranker, text = _ranker(collection), " ".join(query)
    examples = [Path(item) if os.path.isfile(item) else item for item in like]  # noqa: PTH113
    if any(isinstance(example, Path) for example in examples):
        _allow_large_images()
    if dsl:
        shared = {name: options[name] for name in ("region", "strictness", "literal")}
        clause = ranker.query(text, examples, all=everything, **shared)
        return print_json({"query": clause, "size": options["size"]})
    result = ranker.search(text, examples, all=everything, **options)
    if as_json:
        return print_json(result)
    for step in (step for step in result["read_as"] if step["typed"] != step["read"] or step["kind"] == "negation"):
        click.echo(
            plain(f"{step['kind']}: {step['typed']}" + (f" -> {step['read']}" if step["read"] else "")), err=True
        )
    _print_hits(result["hits"])
    if not result["hits"]:
        say("No good matches." + ("" if everything or result["near"] else " --all shows the nearest."))
    if result["near"]:
        say("", "Not matches, but the nearest:")
    return _print_hits(result["near"])


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--size", default=10, show_default=True, type=click.IntRange(1), help="How many words, beside any confident ones."
)
@json_option
@with_collection
def annotate(collection: "Collection", files: tuple[str, ...], size: int, as_json: bool) -> None:
    """Predict words, with probabilities, for any image."""
    _allow_large_images()
    ranker, results = _ranker(collection), list[dict[str, Any]]()
    for file in files:
        try:
            results.append({"path": file, "words": ranker.annotate(Path(file), size)})
        except BadImage as error:
            results.append({"path": file, "words": [], "error": str(error)})
    if as_json:
        print_json(results)
    else:
        say(*(f"{result['path']}: {_words(result['words'])}" for result in results if "error" not in result))
    if errors := [result["error"] for result in results if "error" in result]:
        raise BadImage("\n".join(errors))


@click.command()
@click.argument("id")
@json_option
@with_collection
def show(collection: "Collection", id: str, as_json: bool) -> None:
    """Show an image's own words, predicted words and concepts."""
    image = _ranker(collection).show(id)
    if as_json:
        return print_json(image)
    lines = {
        "id": image["id"],
        "title": image["title"],
        "size": image["width"] and f"{image['width']} x {image['height']}",
        "captions": " | ".join(image["captions"]),
        "text": " | ".join(line for each in image["ocr"] for line in each["lines"])[:2000],
        "tags": ", ".join(image["tags"]),
        "predicted": _words(image["words"]),
        "concepts": "; ".join(
            f"{c['concept']} ({', '.join(c['words'][:3])}) {c['probability']:.2f}" for c in image["concepts"]
        ),
        "page": image["page"],
    }
    return say(*(f"{name:<10} {value}" for name, value in [*lines.items(), *image["fields"].items()] if value))


@click.command()
@json_option
@with_collection
def concepts(collection: "Collection", as_json: bool) -> None:
    """List the concepts that the model found, with their words and typical images."""
    from psm_es.concepts import list_concepts

    found = list_concepts(_ranker(collection))
    if as_json:
        return print_json(found)
    rows = found["concepts"]
    return say(
        *(f"{c['concept']:>4} {c['share']:6.1%}  {', '.join(c['words'])}  [{', '.join(c['images'][:3])}]" for c in rows)
    )
