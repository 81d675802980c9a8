"""Readers and writers of BOP's and DOPE's data sets."""
