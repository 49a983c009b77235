"""Scoring a DataFrame on Spark: `python spark.py MODEL.onnx IN.parquet OUT.parquet`

The input has a column `text`, and the output gains `predicted_label` and `predicted_score`. The
workers need onnxruntime, pandas and pyarrow. This script sends them the model and `classify.py`.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from classify import classify, load
from pyspark import SparkFiles
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col, pandas_udf


def score(frame: DataFrame, model: Path) -> DataFrame:
    context = frame.sparkSession.sparkContext
    context.addFile(str(model))
    context.addPyFile(str(Path(__file__).with_name("classify.py")))

    @pandas_udf("label string, score float")
    def answer(batches: Iterator[pd.Series]) -> Iterator[pd.DataFrame]:
        session = load(SparkFiles.get(model.name), threads=1)  # Spark runs a task on each core.
        for texts in batches:
            present = texts.dropna()  # A null text gets a null label.
            found = classify(session, present.tolist())
            yield pd.DataFrame(found, present.index, ["label", "score"]).reindex(texts.index)

    found = answer(col("text"))
    return frame.withColumns({"predicted_label": found.label, "predicted_score": found.score})


if __name__ == "__main__":
    model_file, source, target = sys.argv[1:]
    with SparkSession.builder.getOrCreate() as spark:
        score(spark.read.parquet(source), Path(model_file).resolve()).write.parquet(target)
