"""Good fits without a proof, which give the proof its goal."""
