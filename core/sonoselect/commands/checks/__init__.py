"""The contracts that components must keep, as tests for their authors."""
