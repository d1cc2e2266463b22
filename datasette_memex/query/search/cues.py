"""Words that tell what kind of query it is, or that tell nothing. All are compared with folded text."""

import re

from ...text.fold import fold
from .language import STOP_WORDS


def _words(*languages: str) -> frozenset[str]:
    return frozenset(fold(" ".join(languages)).split())


def _any_of(*languages: str) -> re.Pattern[str]:
    return re.compile("|".join(languages))


# Beyond English, mainly the words of questions: answers seldom have them, so their rarity would mislead.
# None is also an English word or a common name in code.
FUNCTION_WORDS = STOP_WORDS | _words(
    "cómo cuál cuáles cuándo cuánto dónde qué por porque una las sobre hicimos hemos habíamos fue nuestro",
    "quais qual quando onde uma fizemos foi nosso",
    "pourquoi quel quelle quels quand quoi nous avons une dans avec était",
    """
    warum wieso weshalb wie wann welche welcher welches welchen wir ich haben hatten wurde wurden ist
    und oder für das ein eine einen nicht beim statt
    """,
    """
    почему зачем как какой какая какие какую каким что где когда сколько мы я ты это был была было были
    в на с по для из и или не ли о про
    """,
)

# Words that say what kind of answer is wanted. The answer itself seldom has them.
ASKING_WORDS = _words(
    """
    alternative alternatives approach cause choice chose constraint constraints decide decided decision
    decisions instead outcome preference preferences rationale reason reasons root solution tell told
    tradeoffs versus vs workaround
    """,
    "alternativa alternativas causa decidimos decisión elegimos motivo",
    "preferencia preferencias razón solución",
    "decisão escolha preferência razão solução choix préférence raison",
    "alternativen entscheidung entschieden grund lösung präferenz ursache vorgabe vorgaben",
    "альтернативы выбор выбрали предпочтение предпочтения причина решение решили",
    "根本原因 解决方案 解决方法 替代方案 解决策 代替案 解決方法 해결책 해결방법",
)

OWN_WORDS = _any_of(
    r"\b(i|me) (say|said|tell|told|ask|asked|want|wanted|prefer|set)\b|\bmy (rules?|instructions?|words)\b",
    r"\bpreferenc(e|ia)s?\b|\b(dije|pedi|prefiero|prefiro|j'ai (dit|demande))\b",
    r"\bich .*(gesagt|gebeten)|\bpraferenz|\bvorgabe",
    r"\bя (говорил|просил|сказал|хотел)|предпочт",
    "我(之前|上次|以前|当时)?(跟你|和你|对你)?(说|告诉|要求|让你|提过)|偏好",
    "私[がはの].*(言|指示|伝)|好み|내가 .*(말|요청|지시)|선호",
)
COMMAND = _any_of(
    r"\b(command|run|ran|running|invo[ck]\w+|install\w*|flags?|how (to|do i))\b",
    "comando|ejecut|executar|instalar|commande|befehl|ausfuhr",
    "команд|запус|установ",
    "命令|运行|执行|安装|コマンド|実行|インストール|명령|실행|설치",
)
ERROR = _any_of(
    "error|exception|traceback|fatal|panic|fail|crash|denied|refused|not found|no such|cannot|can't|unable",
    r"\bfall[ao]\b|\bfalha|erro\b|erreur|echec|fehler|fehlgeschlagen",
    "ошибк|падает|не удалось",
    "报错|错误|失败|异常|エラー|오류|에러|실패",
)
