"""Cases and targets: how they are declared, spelt, loaded and selected."""
