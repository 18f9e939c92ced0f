"""A collection's words: what was tagged, taught and learned, and how well each is predicted."""

from collections import Counter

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
        spellings = lexicon.spellings | {each.key: label(each.word) for each in verdicts}
        found = []
        for key in {*counts["tags"], *lexicon.columns, *(each.key for each in verdicts)}:
            learned = lexicon.labels[lexicon.columns[key]] if key in lexicon.columns else ""
            tagged = counts["tags"].get(key, 0)
            row = {
                "tagged": tagged,
                "predicted": max(counts[confident].get(learned, 0) - tagged, 0),
                "taught": judged[key, "yes"],
                "rejected": judged[key, "no"],
            }
            if any(row.values()):
                word = learned or spellings.get(key, key)
                found.append({"word": word, **row, "learned": bool(learned), "skill": skill.get(learned)})
        return found

    wanted = [row for row in ranker.consistently(rows) if label(containing) in row["word"]]
    wanted.sort(
        key=lambda row: (not (row["taught"] or row["rejected"]), -row["tagged"] - row["predicted"], row["word"])
    )
    return {"words": wanted[offset : offset + size], "total": len(wanted)}
