"""The paper's encoder-decoder, and a version that copies words from the title."""
