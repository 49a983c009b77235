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
    "patterns examples utterances",
)
LABEL_NAMES = _ranks(
    "label labels 标签 標籤",
    "class classes category categories target intent sentiment topic emotion polarity"
    " labelname labeltext classname classindex 类别 類別 分类 分類 意图 情感 情绪 主题",
    "tag tags type result cat y rating stars cats 类型 類型 结果 评分",
)
# These are joined to the text that they stand beside.
HEADINGS = {name for name, rank in TEXT_NAMES.items() if rank in (2, 3)}
HALF_OF_PAIR = re.compile(
    r"(text|sentence|sent|question|query|文本|句子)([ab12]|pair)|premise|hypothesis"
)
# A list under one of these names holds examples, and not the pieces of one text.
LISTS_OF_TEXTS = {"patterns", "examples", "utterances", "phrases", "samples", "trainingphrases"}
NEVER_TEXT = {*LABEL_NAMES, "responses"}  # A chatbot's responses give its labels away.

# A column with one of these words in its name says where a row came from, not what it is.
# Those of the second tier also name topics, as "delivery_time" does over a column of 0 and 1.
_BOOKKEEPING = _ranks(
    "id ids uid uuid guid idx index unnamed hash annotator annotators annotation annotations"
    " approver labeler rater reviewer worker agreement username session batch split fold"
    " checked verified reviewed cancelled likes retweets 编号 序号 标注员 标注人",
    "url link file filename path meta version page date time timestamp created updated year month"
    " day at by user author project set source lang locale count length len confidence weight"
    " 日期 时间 用户 用户名 作者 来源",
)
# One of these holds text about the text, which a new text would not come with.
_ASIDES = _ranks(
    "note notes comments remark remarks keywords name location address response reply"
    " explanation reason rationale 备注 关键词"
)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])))


def is_bookkeeping(name: str, among_flags: bool = False) -> bool:
    """Whether a column is named like "annotator" or "created_at"; "category_id" is not."""
    words = _words(name)
    tiers = {_BOOKKEEPING.get(word) for word in words}
    found = 0 in tiers or (1 in tiers and not among_flags)
    return found and LABEL_NAMES.keys().isdisjoint(words)


def is_aside(name: str) -> bool:
    return is_bookkeeping(name) or any(word in _ASIDES for word in _words(name))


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
