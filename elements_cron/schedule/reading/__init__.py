"""From text to values, with a module for each kind of text.

A phrase goes down from `phrases`: `syntax` parses it by grammar.lark, `transformer` makes `clauses` of the tree, and
`combining` makes days and times of the clauses. That takes megabytes, so the other modules import it only on use.
"""
