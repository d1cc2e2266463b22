"""Questions and histories in languages other than English."""

import pytest
from replies import indexed
from transcripts import chat

from datasette_memex.query.search.query import parse_query

ANSWERS = {
    "¿Por qué hicimos las migraciones?": "Hay que migrar la tabla antes del despliegue.",
    "Warum haben wir die Validierung entfernt?": "Der Server validiert schon, daher entfernt.",
    "почему мы выбрали очередь": "Очереди хватает для такой нагрузки.",
    "キャッシュをどうやって消しましたか": "キャッシュは起動時に消去します。",
    "캐시를 어떻게 삭제했나요": "캐시 삭제 명령을 추가했습니다.",
}
SMALL_TALK = [
    "¿Por qué? ¿Qué hicimos con las otras?",
    "Warum haben wir die noch?",
    "почему мы так делаем",
    "それをどうやって直しましたか",
    "그건 어떻게 했나요",
]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    def write(history):
        for text in [*ANSWERS.values(), *SMALL_TALK]:
            history.session(*chat("Go on", text))

    with indexed(tmp_path_factory, write) as reader:
        yield reader


@pytest.mark.parametrize(("question", "answer"), ANSWERS.items())
def test_the_subject_counts_in_any_form_and_the_grammar_does_not(reader, question, answer):
    assert reader.search(question)["results"][0]["content"] == answer


@pytest.mark.parametrize(
    "text",
    [
        "qué te dije del formato",
        "was habe ich dazu gesagt",
        "что я просил",
        "私が言ったルール",
        "내가 요청한 규칙",
    ],
)
def test_a_question_for_the_persons_own_words(text):
    assert parse_query(text).asks_for_own_words
