"""Every tuned number of the default model. `benchmarks/tune.py` tries other values on held-out training images."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    seed: int = 0

    sharpness: float = 1.5
    """The kernel is exp(sharpness (cosine - 1)), on centred embeddings."""
    penalty: float = 0.35
    centres: int = 5000
    """The kernel is taken at up to this many images."""
    weights: int = 8_000_000
    """Of one regression, for all words together. A large vocabulary gets fewer centres or keys."""
    knee: float = 2.5
    """Past this many deviations, a regression's value counts logarithmically."""
    verdict_weight: float = 0.3
    """Of a verdict on an untagged image, against a tagged one. People judge hard cases, which are no fair sample."""
    text_penalty: float = 1.5
    keys: int = 4000
    """The words or values that a regression on text or fields reads."""

    contrast: float = 40.0
    """The names are whitened by their own covariance times this, plus one."""
    least_fit: float = 0.3
    """A word whose name fits its images less is jargon, and that name counts less in proportion."""

    pooled_precision: float = 100.0
    word_precision: float = 35.0
    rivalry_precision: float = 5.0
    """Of the priors on the calibration's slopes: for all words, for each word around those, and for crowding."""

    name_slope: float = 4.0
    name_bias: float = -0.3
    """A word without examples: its log-odds for each text level, and at one level."""
    name_half: float = 20.0
    """With this many examples, a taught word's name has half of its say."""
    example_slope: float = 3.0
    """Log-odds for each deviation of likeness to a taught word's examples."""
    even_share: float = 0.8
    """The odds are even at this share of the examples' likeness to each other."""


DEFAULTS = Settings()
