"""Secrets stay out of the index. Made-up keys are joined from parts so that scanners do not flag them."""

import json
import os
import random
import string
from contextlib import closing

import pytest
from stored import column, configure, content, files_holding, log_of, unpacked
from transcripts import assistant, chat, thinking, tool, user

from datasette_memex.index.database import connect, locate
from datasette_memex.index.sync import rebuild, sync

LETTERS_AND_DIGITS = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
_chance = random.Random(4)


def noise(length, alphabet=LETTERS_AND_DIGITS):
    return "".join(_chance.choices(alphabet, k=length))


def pem(kind, body):
    return f"-----BEGIN {kind}-----\n{body}\n-----END {kind}-----"


KEYS = {
    "anthropic": "sk-" + "ant-api03-" + noise(93) + "AA",
    "anthropic oauth": "sk-" + "ant-oat01-" + noise(40) + "_-" + noise(50),
    "openai": "sk-" + noise(48),
    "openai project": "sk-" + "proj-" + noise(60) + "_" + noise(60),
    "openrouter": "sk-" + "or-v1-" + noise(64, HEX),
    "deepseek": "sk-" + noise(32, HEX),
    "groq": "gsk" + "_" + noise(52),
    "xai": "xai" + "-" + noise(80),
    "hugging face": "hf" + "_" + noise(34, string.ascii_letters),
    "google": "AI" + "za" + noise(35),
    "google oauth": "ya29" + "." + noise(100),
    "google client": "GOCSPX" + "-" + noise(28),
    "aws": "AK" + "IA" + noise(16, string.ascii_uppercase + "234567"),
    "aws temporary": "AS" + "IA" + noise(16, string.ascii_uppercase + "234567"),
    "alibaba": "LT" + "AI" + noise(20),
    "tencent": "AK" + "ID" + noise(32),
    "github": "gh" + "p_" + noise(36),
    "github oauth": "gh" + "o_" + noise(36),
    "github fine-grained": "github" + "_pat_" + noise(22) + "_" + noise(59),
    "gitlab": "gl" + "pat-" + noise(20),
    "slack": "xo" + "xb-" + noise(12, string.digits) + "-" + noise(13, string.digits) + "-" + noise(24),
    "stripe": "sk" + "_live_" + noise(24),
    "stripe restricted": "rk" + "_live_" + noise(24),
    "stripe webhook": "wh" + "sec_" + noise(32),
    "sendgrid": "SG" + "." + noise(22) + "." + noise(43),
    "npm": "npm" + "_" + noise(36),
    "pypi": "pypi" + "-AgEIcHlwaS5vcmc" + noise(70),
    "docker": "dckr" + "_pat_" + noise(27),
    "digitalocean": "dop" + "_v1_" + noise(64, HEX),
    "shopify": "shp" + "at_" + noise(32, HEX),
    "vault": "hvs" + "." + noise(90),
    "age": "AGE-SECRET" + "-KEY-1" + noise(58, string.ascii_uppercase + string.digits),
    "jwt": "ey" + "JhbGciOiJIUzI1NiJ9.ey" + "J" + noise(40) + "." + noise(43),
}
KINDS = ("api-key", "aws-key", "token", "jwt", "private-key", "password", "secret")
KEY = KEYS["github"]
VALUE = "q7" + noise(22)
PASSWORD = "Tr0ub4dor" + "x3z"

# `@@` stands for the secret.
ASSIGNMENTS = [
    "export API_KEY=@@",
    'export DB_PASSWORD="@@"',
    "PGPASSWORD=@@ psql -h db",
    "$env:API_TOKEN = '@@'",
    "DEBUG=1\nSESSION_SECRET=@@\nPORT=80",
    "     3→AWS_SECRET_ACCESS_KEY=@@",
    "aws_secret_access_key = @@",
    "+CLOUDFLARE_API_TOKEN=@@",
    "//registry.example.com/:_authToken=@@",
    "deploy --password @@ --verbose",
    "deploy --token=@@",
    "docker run -e POSTGRES_PASSWORD=@@ postgres",
    '{"client_secret": "@@", "id": 3}',
    '{"accessToken":"@@"}',
    r'"{\"password\": \"@@\"}"',
    "database:\n  password: @@\n  port: 5432",
    "api_key: '@@'",
    'SECRET_KEY = "@@"',
    'const apiKey = "@@";',
    'password := "@@"',
    "'password' => '@@',",
    'os.environ["API_KEY"] = "@@"',
    'connect(user="app", password="@@")',
    "spring.datasource.password=@@",
    "Server=db;User Id=sa;Password=@@;",
    "curl -H 'Authorization: Bearer @@' https://example.com",
    "curl -H 'X-Api-Key: @@' https://example.com",
    "https://example.com/v1?access_token=@@&page=2",
    "postgres://app:@@@db.example.com:5432/shop",
    "redis://:@@@cache:6379",
    "git clone https://oauth2:@@@example.com/shop.git",
    "https://hooks.slack" + ".com/services/@@",
    "数据库密码是 @@，别外传",
    'API_KEY: str = "@@"',
    'const apiKey: string = "@@";',
    "- name: DB_PASSWORD\n  value: @@",
    "<password>@@</password>",
    "ENV API_KEY @@",
    "curl -u admin:@@ https://example.com",
    "mysql -u root -p@@ shop",
    'os.environ.setdefault("API_KEY", "@@")',
    'SECRET_KEY = os.getenv("SECRET_KEY", "@@")',
    "DB_PASSWORD=${DB_PASSWORD:-@@}",
    "CREATE USER app WITH PASSWORD '@@';",
    "the password is @@",
    "smtp://me@example.com:@@@smtp.example.com",
    'const apiKey =\n  "@@";',
    '     7→const apiKey =\n     8→  "@@";',
    "+  clientSecret:\n+    '@@',",
    "DB_PASSWORD_PROD=@@",
    "API_KEY_2=@@",
    '{"jwt_secret_staging": "@@"}',
]

ORDINARY = [
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "sha256:" + noise(64, HEX),
    '"integrity": "sha512-' + noise(86) + '=="',
    "session 3fa85f64-5717-4562-b3fc-2c963f66afa6",
    'cache_key = "3fa85f64-5717-4562-b3fc-2c963f66afa6"',
    "git checkout task-runner-with-a-rather-long-name",
    "pip install scikit-learn; class='sk-fading-circle-container-large'",
    'password = request.form["password"]',
    "password = getpass()",
    "token = self.next_token()",
    "const apiKey = process.env.API_KEY;",
    "self.api_key = api_key",
    "def login(user: str, password: str) -> Token:",
    "password: z.string().min(8),",
    "password: Optional[str] = None",
    "interface Login { password: string; accessToken: string }",
    "if password == confirmation:",
    "max_tokens=4096, input_token: 12",
    '<input type="password" name="password">',
    "API_KEY=your-api-key-here",
    "API_KEY=<paste it here>",
    "API_KEY=sk-...",
    "API_KEY=sk-" + "x" * 32,
    "export GITHUB_TOKEN=$(gh auth token)",
    "DB_PASSWORD=${DB_PASSWORD}",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "DB_PASSWORD=\nDB_HOST=localhost",
    "Authorization: Bearer $TOKEN",
    "postgres://app:${PASSWORD}@db/shop",
    "http://localhost:3000/@vite/client",
    "ssh://git@example.com:22/shop.git",
    "PWD=/home/dev/shop OLDPWD=/srv",
    "Unexpected token: punctuation",
    "Enter password: ",
    "--- PASS: TestLogin2FactorWithBackup (0.01s)",
    'errors = {"password": "Password is required"}',
    "SECRET_KEY = SECRET_KEY_FALLBACK",
    "connect(PASSWORD=db_password)",
    "SECRET_KEY=os.getenv('SECRET_KEY')",
    "DB_PASSWORD=settings.database_password",
    'FIELDS = ["password", "password_confirmation2"]',
    "the password is case-sensitive",
    "mysql -u root -p shop",
    pem("PUBLIC KEY", noise(64)),
    "密码不能为空",
    "http://localhost:5173/node_modules/pkg2@1.0.0",
    "DB_PASSWORD=your_password_123",
    "DB_PASSWORD=my-password",
    "PASSWORD_MIN_LENGTH=12345",
    'class DB_PASSWORD:\n    """Read from the vault."""',
]


def leaks(home, secret):
    """Where the end of `secret`, also as a lower-case token, is kept outside the archive."""
    piece = secret[-12:]
    found = {name for text in (piece, piece.lower()) for name in files_holding(home, text)}
    found = {name for name in found if not name.startswith("archive")}
    # Full-text pages share the starts of terms, so bytes alone could miss one.
    return found | {name for name, rows in content(home).items() if piece.lower() in str(rows).lower()}


@pytest.fixture
def indexed(home, history):
    """Syncs a text as a prompt, a command and its output, and returns the one form stored for all three."""

    def index(text):
        history.session(user(f"see {text} ."), *tool("Bash", f"see {text} .", command=f"see {text} ."))
        sync(home)
        prompt = column(home, "SELECT content FROM messages ORDER BY id")[0]
        assert column(home, "SELECT output FROM tool_calls") == [prompt]
        assert column(home, "SELECT input ->> 'command' FROM tool_calls") == [prompt]
        return prompt.removeprefix("see ").removesuffix(" .")

    return index


@pytest.mark.parametrize("name", KEYS)
def test_well_known_formats_leave_only_a_marker(indexed, home, name):
    assert indexed(KEYS[name]) in [f"[REDACTED:{kind}]" for kind in KINDS]
    assert not leaks(home, KEYS[name])


@pytest.mark.parametrize("kind", ["", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED "])
@pytest.mark.parametrize("form", ["whole", "in JSON", "numbered", "cut short"])
def test_private_keys(indexed, home, kind, form):
    lines = [noise(64) for _ in range(3)]
    text = pem(f"{kind}PRIVATE KEY", "\n".join(lines))
    numbered = "\n".join(f"{number:6}\t{line}" for number, line in enumerate(text.split("\n"), 1))
    forms = {"in JSON": json.dumps(text), "numbered": numbered, "cut short": text.rpartition("\n")[0]}
    assert "[REDACTED:private-key]" in indexed(forms.get(form, text))
    assert not any(leaks(home, line) for line in lines)


@pytest.mark.parametrize("template", ASSIGNMENTS)
def test_only_the_value_of_a_secret_variable_goes(indexed, home, template):
    stored = indexed(template.replace("@@", VALUE, 1))
    assert stored in [template.replace("@@", f"[REDACTED:{kind}]", 1) for kind in KINDS]
    assert not leaks(home, VALUE)


@pytest.mark.parametrize("password", [PASSWORD, "hunter2", "p@ss#w0rd!", "summer.Rain42", "s3cr3t(9)x"])
@pytest.mark.parametrize(
    "template",
    ["DB_PASSWORD=@@", "password: '@@'", '{"password": "@@"}', "mysql://root:@@@db/shop"],
)
def test_passwords_that_people_choose(indexed, template, password):
    stored = indexed(template.replace("@@", password, 1))
    assert stored in [template.replace("@@", f"[REDACTED:{kind}]", 1) for kind in KINDS]


@pytest.mark.parametrize("start", ["pässwort", "Sommer€", "my_", "Your", "("])
def test_a_password_goes_whole_however_it_starts(indexed, start):
    assert indexed(f"DB_PASSWORD={start}{PASSWORD}，别外传") == "DB_PASSWORD=[REDACTED:secret]，别外传"


def test_a_password_in_a_url_may_hold_a_slash(indexed):
    assert indexed(f"postgres://app:ab/{PASSWORD}@db/shop") == "postgres://app:[REDACTED:password]@db/shop"


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_untouched(indexed, text):
    assert indexed(text) == text


def enqueued(text):
    return {"type": "queue-operation", "operation": "enqueue", "content": text}


PLACES = {
    "answer": lambda text: [assistant(text)],
    "thinking": lambda text: [assistant(thinking(text), "done")],
    "own title": lambda text: [{"type": "custom-title", "customTitle": text}],
    "generated title": lambda text: [{"type": "ai-title", "aiTitle": text}],
    "title for another session": lambda text: [{"type": "summary", "summary": text, "leafUuid": "other"}],
    "compaction": lambda text: [user(text, isCompactSummary=True)],
    "shell": lambda text: [
        user(f"<bash-input>{text}</bash-input>"),
        user(f"<bash-stdout>{text}</bash-stdout>"),
    ],
    "command": lambda text: [user(f"<command-name>/go</command-name><command-args>{text}</command-args>")],
    "nested input": lambda text: tool("MultiEdit", "ok", file_path="/a", edits=[{"new_string": text}]),
    "key of an input": lambda text: tool("mcp__store__put", "ok", entries={text: 1}),
    "path": lambda text: tool("Read", "ok", file_path=f"/work/{text}"),
    "failed call": lambda text: tool("Bash", text, is_error=True, command="env"),
    "output in blocks": lambda text: tool("mcp__vault__get", [{"type": "text", "text": text}]),
    "waiting prompt": lambda text: [enqueued(text)],
    "overtaken prompt": lambda text: [enqueued(text), assistant("done"), user("next")],
    "delivered prompt": lambda text: [
        enqueued(text),
        {"type": "queue-operation", "operation": "remove"},
        assistant("done"),
    ],
    "unknown record": lambda text: [{"type": text}],
    "broken line": lambda text: [b'{"type": "user", "message": "' + text.encode() + b"\n"],
}


@pytest.mark.parametrize("place", PLACES)
def test_no_byte_reaches_the_index_or_its_wal(home, history, place):
    session = history.session(*chat("hello", "hi"))
    sync(home)
    with closing(connect(locate(home))) as reader:
        reader.execute("SELECT count(*) FROM messages").fetchall()  # an open reader keeps the WAL
        for record in PLACES[place](f"use {KEY} now"):
            session.append(record)
            sync(home)
        assert home.path.joinpath("memex.db-wal").stat().st_size
        assert not leaks(home, KEY)
    rebuild(home)
    assert not leaks(home, KEY)


@pytest.mark.parametrize("before", [60, 100, 180])
def test_a_key_is_redacted_before_a_title_or_summary_is_cut(home, history, before):
    text = "a" * before + " " + KEYS["anthropic"]
    history.session(user(text), *tool("Bash", "ok", command=text))
    history.session(user("hello"), {"type": "custom-title", "customTitle": text})
    sync(home)
    assert "sk-ant" not in str(content(home))


def test_subagents_saved_outputs_and_annotations(home, history, memex):
    session = history.session(user("hello"))
    saved = session.path.with_suffix("") / "tool-results" / "big.txt"
    saved.parent.mkdir(parents=True)
    saved.write_text(f"quokka {KEY}")
    pointer = f"<persisted-output>\nOutput too large. Full output saved to: {saved}\n</persisted-output>"
    session.append(*tool("Bash", pointer, command="env"))
    history.subagent(session, "a1", user(f"try {KEY}"))
    sync(home)
    memex.annotate({"sessionId": session.id, "summary": f"rotated {KEY}", "addTags": [KEY]})
    assert column(home, "SELECT output FROM tool_calls") == ["quokka [REDACTED:token]"]
    assert not leaks(home, KEY)


@pytest.mark.parametrize("name", ["password", "DB_PASSWORD_PROD"])
def test_an_argument_is_secret_by_its_name(home, history, name):
    history.session(user("log in"), *tool("mcp__db__connect", "ok", user="app", **{name: PASSWORD}))
    sync(home)
    [stored] = column(home, "SELECT input FROM tool_calls")
    assert json.loads(stored) == {"user": "app", name: "[REDACTED:secret]"}
    assert not leaks(home, PASSWORD)


@pytest.mark.parametrize("text", [f"\x1b[31m{KEY[:9]}\x1b[0m{KEY[9:]}", f"令牌{KEY}。", rf"one\n{KEY}"])
def test_what_surrounds_a_key_does_not_hide_it(indexed, home, text):
    assert "[REDACTED:token]" in indexed(text)
    assert not leaks(home, KEY)


def test_the_line_before_is_no_part_of_a_name(indexed):
    assert indexed("USER=bob\nPASSWORD=swordfish") == "USER=bob\nPASSWORD=[REDACTED:secret]"


def test_a_new_pattern_also_cleans_old_sessions(home, history):
    history.session(user(f"badge ACME-31415926 and {KEY}"))
    sync(home)
    assert leaks(home, "31415926")
    configure(home, "[redact]\npatterns = ['ACME-\\d{8}']")
    sync(home)
    assert column(home, "SELECT content FROM messages") == ["badge [REDACTED:custom] and [REDACTED:token]"]
    assert not leaks(home, "31415926")


def test_redaction_can_be_turned_off_and_on_again(home, history):
    history.session(user(f"use {KEY}"))
    for enabled, shown in [("true", "[REDACTED:token]"), ("false", KEY), ("true", "[REDACTED:token]")]:
        configure(home, f"[redact]\nenabled = {enabled}")
        sync(home)
        assert column(home, "SELECT content FROM messages") == [f"use {shown}"]
    assert not leaks(home, KEY)


def test_the_archive_is_verbatim_and_private(home, history):
    session = history.session(user(f"use {KEY}"))
    sync(home)
    assert unpacked(log_of(home, session.id).path) == session.path.read_bytes()
    if os.name != "nt":
        modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in home.archive.rglob("*")}
        assert modes == {(True, 0o700), (False, 0o600)}
