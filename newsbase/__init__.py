"""What recommendation and keywords share: text, files, settings and the training loop."""
