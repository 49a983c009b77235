"""Sizes far above real use. Past them a file is refused before it can exhaust memory."""

MAX_CELL = 10_000_000  # characters in one cell, and so in one text
MAX_LINE = 20_000_000  # characters in one line, after decompression
MAX_COLUMNS = 20_000
MAX_LABELS = 100_000  # distinct labels
MAX_LABEL_LENGTH = 1_000  # characters in one label
MAX_JSON = 250_000_000  # characters in a JSON document, which is parsed whole
MAX_YAML = 20_000_000  # characters in a YAML document, which is parsed whole and slowly
MAX_UNPACKED = 1_000_000_000  # bytes in an unpacked workbook or a compressed Parquet file
