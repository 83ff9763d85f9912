"""The choices for reading data, which the command line lists before any reader is loaded."""

#: Each format as an option names it, and as a message does.
DATA_FORMATS = {
    "csv": "CSV",
    "tsv": "TSV",
    "jsonl": "JSON Lines",
    "excel": "Excel",
    "parquet": "Parquet",
    "arff": "ARFF",
    "svmlight": "svmlight",
    "fasttext": "fastText",
}
#: What several label columns can be said to hold.
COLUMN_FORMS = LEVELS, TAGS, TARGETS = "levels", "tags", "targets"
#: How blanks among names are read. With "auto", a blank row is unlabelled and a path that stops early stands.
BLANKS = AUTO_BLANKS, UNKNOWN_BLANKS, NO_LABELS = "auto", "unknown", "none"
