"""A collection's words: what was tagged, taught and learned, and how well each is predicted."""

from collections import Counter, defaultdict

from psm_es.engine.dialect import Json
from psm_es.ranker import Live, Ranker
from psm_es.text.words import label
from psm_indexer.state.corrections import Corrections
from psm_indexer.training.history import training_record
from psm_indexer.training.sample import word_counts


def list_words(ranker: Ranker, containing: str, offset: int, size: int) -> Json:
    """Those with verdicts first, and then the commonest."""

    def rows(live: Live) -> list[Json]:
        pointer, lexicon = live.pointer, live.generation.lexicon
        confident = f"{pointer.live_prefix}.words".removeprefix("psm.")
        counts = word_counts(ranker.engine, pointer.index, ("tags", confident))
        verdicts = Corrections(ranker.collection, pointer.language).in_force()
        judged = Counter((each.key, each.verdict) for each in verdicts)
        skill = training_record(ranker.collection, pointer, pointer.generation).get("skill", {})
        typed = defaultdict[str, Counter[str]](Counter)
        for each in verdicts:
            typed[each.key][label(each.word)] += each.verdict == "yes"
        found = []
        for key in {*counts["tags"], *lexicon.columns, *(each.key for each in verdicts)}:
            learned = lexicon.labels[lexicon.columns[key]] if key in lexicon.columns else ""
            tagged = counts["tags"].get(key, 0)
            row: Json = {
                "tagged": tagged,
                "predicted": max(counts[confident].get(learned, 0) - tagged, 0),
                "taught": judged[key, "yes"],
                "rejected": judged[key, "no"],
            }
            if any(row.values()):
                # A renaming respells most of the tags, and the model's spelling follows only when it is retrained.
                usual, others = learned or lexicon.spellings.get(key, ""), typed.get(key, Counter()).most_common()
                word = others[0][0] if others and (2 * others[0][1] > tagged or not (usual or tagged)) else usual or key
                row |= {"learned": bool(learned), "skill": skill.get(learned)}
                found.append({"word": word, "spellings": [each for each, _ in others if each != word], **row})
        return found

    wanted = [
        row
        for row in ranker.consistently(rows)
        if any(label(containing) in each for each in (row["word"], *row["spellings"]))
    ]
    wanted.sort(
        key=lambda row: (not (row["taught"] or row["rejected"]), -row["tagged"] - row["predicted"], row["word"])
    )
    return {"words": wanted[offset : offset + size], "total": len(wanted)}
