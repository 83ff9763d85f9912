"""What every reader and writer shares: bytes to text, size limits, and writing whole or not at all."""
