"""From the bytes of an image file to upright sRGB pixels."""
