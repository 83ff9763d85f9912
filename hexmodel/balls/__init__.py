"""Every label is a ball: the scores of Lemma 2, the proof of (5) and (6), and repair."""
