"""The sizes of SigLIP's two towers."""

WIDTH = 768
HEADS = 12
HEAD_WIDTH = WIDTH // HEADS
LAYERS = 12
TOKENS = 64
SIDE = 224
