"""The names that people give to text and label columns."""

import re
import unicodedata

from keras_textclf.data.readers.options import ReadOptions, as_list


def fold(text: str) -> str:
    """Text without differences of letter case, width or surrounding space."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def name_key(name: str) -> str:
    """A column name such that "Review Text", "review_text" and "reviewText" are equal."""
    return re.sub(r"[\s_-]+", "", fold(name[:200]))


def _ranks(*tiers: str) -> dict[str, int]:
    return {name: rank for rank, tier in enumerate(tiers) for name in tier.split()}


# Of the usual names in a file, the one in the earliest tier is taken.
TEXT_NAMES = _ranks(
    "text texts 文本",
    "content body sentence review comment message tweet utterance query question document phrase"
    " reviewtext commenttext tweettext messagetext fulltext textcontent texta article sms feedback"
    " 内容 內容 正文 句子 评论 評論 评论内容 评价内容 文本内容 问题 問題 消息 语句",
    "description abstract summary input 描述 摘要",
    "title headline subject 标题 標題",
)
LABEL_NAMES = _ranks(
    "label labels 标签 標籤",
    "class classes category categories target intent sentiment topic emotion polarity"
    " labelname labeltext classname classindex 类别 類別 分类 分類 意图 情感 情绪 主题",
    "tag tags type result cat y rating stars 类型 類型 结果 评分",
)


class HeaderNames:
    """Recognises a header by the usual names and those that the options mention."""

    def __init__(self, options: ReadOptions) -> None:
        def given(option: str) -> set[str]:
            names = as_list(options.get(option))  # type: ignore[arg-type]
            return {name_key(name) for name in names if not name.isdigit()}

        self.text = TEXT_NAMES.keys() | given("text_column") | given("preferred_columns")
        self.label = LABEL_NAMES.keys() | given("label_column")

    def score(self, cells: list[str]) -> int:
        """2 for a row that names a text and a label column, 1 for either, 0 for neither."""
        keys = set(map(name_key, set(cells)))
        return min(len(keys), bool(keys & self.text) + bool(keys & self.label))
