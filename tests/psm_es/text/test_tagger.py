import gzip
import math
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner

from psm_es.errors import PsmError
from psm_es.text.pos import tag_counts
from psm_es.text.pos.baum_welch import iterate
from psm_es.text.pos.fitting import accuracy, fit
from psm_es.text.pos.tag_counts import UNIVERSAL_TAGS, Smoothing
from psm_es.text.pos.transformations import read_rules
from psm_es.text.pos.viterbi import BOUNDARY, viterbi
from psm_es.text.rules import word_rules
from psm_es.text.tagger import SHIPPED, Tagger, lidstone, load_tagger, rules_beside, user_file
from psm_indexer.commands.tagger import fit_tagger
from psm_indexer.sources.tagged_text import read_tagged

pytestmark = pytest.mark.quick

GERMAN = "der\tDET\nHund\tNOUN\nläuft\tVERB\n\ndie\tDET\nKatze\tNOUN\nschläft\tVERB\n"


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("PSM_ES_HOME", str(tmp_path / "home"))


def run_fit(tmp_path, *options):
    corpus = tmp_path / "corpus.tsv"
    corpus.write_text(GERMAN, encoding="utf-8")
    return CliRunner().invoke(fit_tagger, [str(corpus), "--held-out", str(corpus), *options], catch_exceptions=False)


@pytest.mark.parametrize("seed", range(30))
def test_viterbi_finds_the_path_that_brute_force_finds(seed):
    rng = random.Random(seed)
    states = [*"abcd", BOUNDARY]
    log_next = {pair: {state: math.log(rng.random()) for state in states} for pair in product(states, repeat=2)}
    lattice = [
        [(state, math.log(rng.random())) for state in rng.sample("abcd", rng.randint(1, 4))]
        for _ in range(rng.randint(1, 6))
    ]

    def log_p(choice):
        path = [BOUNDARY, BOUNDARY, *(state for state, _ in choice), BOUNDARY]
        moves = sum(log_next[a, b][c] for a, b, c in zip(path, path[1:], path[2:], strict=False))
        return moves + sum(log_emission for _, log_emission in choice)

    assert viterbi(lattice, lambda a, b: log_next[a, b]) == [state for state, _ in max(product(*lattice), key=log_p)]


def test_lidstone_with_a_uniform_prior_is_additive_smoothing():
    assert lidstone(3, 10, added=0.5 * 4, prior=1 / 4) == pytest.approx((3 + 0.5) / (10 + 0.5 * 4))


@pytest.mark.parametrize("history", [(BOUNDARY, BOUNDARY), ("ADJ", "NOUN"), ("SYM", "INTJ")])
def test_smoothed_transitions_sum_to_one(history):
    counts = tag_counts.load(SHIPPED / "en.json.gz")
    row = Tagger(counts).log_transitions(*history)
    assert sum(math.exp(row[state]) for state in tag_counts.unpack(counts.transitions[""])) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ("I want to book a flight", "PRON VERB PART VERB DET NOUN"),
        ("She read the book", "PRON VERB DET NOUN"),
        ("Two girls play in a park near London .", "NUM NOUN VERB ADP DET NOUN ADP PROPN PUNCT"),
        ("The glorpous snarfles were quibbing zaffily in Vorbany", "DET ADJ NOUN AUX VERB ADV ADP PROPN"),
        ("We counted 48,213 birds", "PRON VERB NUM NOUN"),
        ("the dog ’s bowl", "DET NOUN PART NOUN"),
    ],
)
def test_context_suffix_and_shape_decide_the_tag(text, tags):
    assert load_tagger("en").tag(text.split()) == tags.split()


@pytest.mark.parametrize("style", [str.lower, str.upper, str.title, lambda text: text.title().replace("The", "the")])
def test_a_captions_style_of_capitals_makes_no_proper_nouns(style):
    tokens = style("a brown dog runs through the tall grass").split()
    assert " ".join(load_tagger("en").tag(tokens)) == "DET ADJ NOUN VERB ADP DET ADJ NOUN"


@pytest.mark.parametrize("tokens", [[], [""], ["#", "a b", "/", "犬", "🐕", "x" * 10_000], ["dog", "runs"] * 5_000])
def test_any_tokens_get_one_universal_tag_each(tokens):
    tags = load_tagger("en").tag(tokens)
    assert len(tags) == len(tokens)
    assert set(tags) <= set(UNIVERSAL_TAGS)


def test_threads_sharing_a_tagger_agree_with_one_thread():
    counts = tag_counts.load(SHIPPED / "en.json.gz")
    rng, words = random.Random(0), list(counts.words)
    sentences = [rng.sample(words, 8) for _ in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(Tagger(counts).tag, sentences)) == list(map(Tagger(counts).tag, sentences))


def test_loading_is_cached_and_other_languages_have_no_tagger():
    assert load_tagger("en") is load_tagger("en")
    assert load_tagger("fi") is None
    assert load_tagger("../taggers/en") is None


def test_smoothing_is_chosen_on_the_held_out_text():
    # Only the tag two places back tells what "w" is, and heavy smoothing hides that.
    usual, unusual = [("a", "DET"), ("m", "ADJ"), ("w", "NOUN")], [("b", "PRON"), ("m", "ADJ"), ("w", "VERB")]
    counts, score = fit([usual] * 60 + [unusual] * 25, [usual, unusual])
    assert score == 1
    assert counts.smoothing.transition < Smoothing().transition
    assert accuracy(Tagger(replace(counts, smoothing=Smoothing())).tag, [usual, unusual]) < 1


@pytest.mark.parametrize("language", ["de", "en"])
def test_a_fitted_tagger_is_found_before_the_shipped_one(tmp_path, language):
    assert "100.00%" in run_fit(tmp_path, "--language", language).output
    assert load_tagger(language).tag(["die", "Maus", "schläft"]) == ["DET", "NOUN", "VERB"]


def test_fitting_twice_gives_the_same_bytes(tmp_path):
    output = tmp_path / "de.json.gz"
    run_fit(tmp_path, "--language", "de", "--output", str(output))
    first = output.read_bytes()
    run_fit(tmp_path, "--language", "de", "--output", str(output))
    assert output.read_bytes() == first


def test_fitting_refuses_a_bad_language_and_keeps_other_files(tmp_path):
    with pytest.raises(PsmError, match="not a language code"):
        run_fit(tmp_path, "--language", "../de")
    with pytest.raises(PsmError, match="is not a tagger"):
        run_fit(tmp_path, "--language", "de", "--output", str(tmp_path / "corpus.tsv"))
    assert (tmp_path / "corpus.tsv").read_text(encoding="utf-8") == GERMAN


def test_conllu_is_read_without_comments_and_contractions(tmp_path):
    rows = [("1-2", "im", "_"), ("1", "in", "ADP"), ("2", "dem", "DET"), ("2.1", "ist", "AUX"), ("3", "#", "SYM")]
    lines = ["# text = im #", *("\t".join([n, word, "_", tag, *"______"]) for n, word, tag in rows)]
    path = tmp_path / "de.conllu"
    path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert read_tagged(path) == [[("in", "ADP"), ("dem", "DET"), ("#", "SYM")]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\tDET\ndog\tNN\n", "line 2: 'NN' is not a universal tag"),
        (b"a DET\n", "line 1: expected a word, a tab and a tag"),
        (b"caf\xe9\tNOUN\n", "not UTF-8"),
        (b"\n\n", "no tagged words"),
    ],
)
def test_a_bad_corpus_is_refused_with_its_fault(tmp_path, content, message):
    (tmp_path / "bad.tsv").write_bytes(content)
    with pytest.raises(PsmError, match=message):
        read_tagged(tmp_path / "bad.tsv")


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"junk", "Cannot read"), (gzip.compress(b"[]"), "Cannot read"), (gzip.compress(b'{"format":9}'), "format 9")],
    ids=["junk", "list", "newer"],
)
def test_an_unreadable_tagger_file_names_the_remedy(content, message):
    user_file("de").parent.mkdir(parents=True)
    user_file("de").write_bytes(content)
    with pytest.raises(PsmError, match=f"{message}.*fit-tagger"):
        load_tagger("de")


def fit_through_the_command(tmp_path, *options, **files):
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    paths = [str(tmp_path / each) if each in files else each for each in options]
    return CliRunner().invoke(fit_tagger, [*paths, "--language", "xx"], catch_exceptions=False)


def test_rules_are_learned_for_what_the_model_cannot_see_and_can_be_written_by_hand(tmp_path):
    """Whether `saw` is a noun shows only in the word after the next, and that is always a noun."""
    nouns = [f"thing{chr(97 + n)}{chr(97 + m)}" for n in range(20) for m in range(20)]
    ends = [("NOUN", "wood") if n % 40 == 0 else ("VERB", noun) for n, noun in enumerate(nouns)] * 8
    # The commonest words have states of their own, so a hundred others must be commoner.
    filler = "".join(f"w{n}\tX\n" for n in range(100)) + "\n"
    text = "".join(f"saw\t{tag}\nof\tADP\n{last}\tNOUN\n\n" for tag, last in ends) + filler * 81
    result = fit_through_the_command(tmp_path, "train", "--held-out", "train", "--rules", "5", train=text)
    rules = rules_beside(user_file("xx"))
    assert ("raise it to 100.00%" in result.output, "VERB -> NOUN if word+2=wood\n" in rules.read_text()) == (
        True,
        True,
    )
    assert load_tagger("xx").tag(["saw", "of", "wood"]) == ["NOUN", "ADP", "NOUN"]
    with pytest.raises(PsmError, match="rules of your own"):
        fit_through_the_command(tmp_path, "train", "--held-out", "train", "--rules", "5", train=text)

    before = word_rules("en")
    rules_beside(user_file("en")).write_text("\ufeff# Mine\r\nnoun->verb if word=Rides tag-1=noun\r\n", "utf-8")
    assert load_tagger("en").tag(["man", "rides", "bike"]) == ["NOUN", "VERB", "NOUN"]
    assert word_rules("en") != before


@pytest.mark.parametrize("line", ["NOUN VERB", "NOUN -> VERB if", "NN -> VERB if word=a", "NOUN -> VERB if tag-9=X"])
def test_a_bad_rule_is_named_by_its_line(tmp_path, line):
    (tmp_path / "xx.rules").write_text(f"# A comment\n{line}\n")
    with pytest.raises(PsmError, match="line 2"):
        read_rules(tmp_path / "xx.rules")


def test_the_shipped_rules_read_back_as_they_are_written():
    lines = (SHIPPED / "en.rules").read_text("utf-8").splitlines()[1:]
    assert list(map(str, read_rules(SHIPPED / "en.rules"))) == lines


@pytest.mark.parametrize("seed", range(5))
def test_baum_welch_never_lowers_the_likelihood(seed):
    rng = np.random.default_rng(seed)
    allowed = (rng.random((12, 4)) < 0.4) | np.eye(4, dtype=bool)[rng.integers(4, size=12)]
    batches = [np.arange(12).reshape(12, 1), *(rng.integers(12, size=(20, length)) for length in (3, 7))]
    steps = list(iterate(batches, allowed.astype(float), 8))
    assert (np.diff([likelihood for _, likelihood in steps]) > -1e-6).all()
    for batch, posteriors in zip(batches, steps[-1][0], strict=True):
        np.testing.assert_allclose((posteriors * allowed[batch]).sum(axis=2), 1)


def test_plain_text_and_a_word_list_give_a_tagger(tmp_path):
    words = "the DET\ndog NOUN\ncat\tNOUN\nsleeps VERB\nfly NOUN, VERB\nowl NOUN\n. PUNCT\n"
    text = "The dog sleeps.\nThe cat sleeps.\nThe fly sleeps.\nThe dog fly.\n" * 5
    result = fit_through_the_command(tmp_path, "text", "--word-list", "words", text=text, words=words)
    assert "Accuracy not measured" in result.output
    assert [load_tagger("xx").tag(each.split()) for each in ("the fly sleeps .", "the owl fly .")] == [
        ["DET", "NOUN", "VERB", "PUNCT"]
    ] * 2
    with pytest.raises(PsmError, match="line 2"):
        fit_through_the_command(tmp_path, "text", "--word-list", "words", text=text, words="the DET\ndog NN\n")
