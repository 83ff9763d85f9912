"""Labels that training never saw: a ball for each, placed so that the rules still hold, or a CRF's weights."""
