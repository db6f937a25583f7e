"""What the extractors of radiological signs, and the methods that read them, share."""
