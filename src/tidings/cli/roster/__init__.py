"""Files of recipients: CSV, XLSX and JSON Lines.

`sources` turns a file into rows, `headings` says what each column is, `layout` turns a row into a profile, and
`upload` hands those to the server. `rejects` and `exporting` write files that can be read again.
"""
