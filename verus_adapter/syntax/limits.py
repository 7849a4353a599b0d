"""The most that is read. Far above real code, and low enough that no walk over a tree can overflow the stack."""

FILE_BYTES = 8 * 2**20
INCLUDED_BYTES = 256 * 2**20  # of data for `include_bytes!` and its kin, which is copied but never parsed
BRACKETS = 128  # within one another
MODULE_FILES = 128  # within one another
EXPRESSION_DEPTH = 1000  # each operator of a chain is one level
