"""The loss for counts: what it changes in the search. The tree, the incumbents and the certificate are shared."""
