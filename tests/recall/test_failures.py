"""Which earlier fix a failed call is told."""

import pytest
from transcripts import assistant, new_id, user
from working import edit, run

from datasette_memex.models.recall import HookEvent


@pytest.fixture
def told(history, memex):
    def after(earlier, fix, now):
        steps = run(fix, "ok") if isinstance(fix, str) else fix
        history.session(user("go"), *run("./check", earlier, fails=True), *steps, *run("./check", "ok"))
        memex.sync()
        events = (HookEvent("failure", new_id(), "/work/shop", f"Exit code 1\n{output}") for output in now)
        return [reminder.context if (reminder := memex.recall(event)) else "" for event in events]

    return after


GRADLE = (
    "FAILURE: Build failed with an exception.\n\n* What went wrong:\nExecution failed for task ':a'.\n> {}"
)
PUSH = "To example.com:shop.git\n ! {}\nerror: failed to push some refs to 'example.com:shop.git'"
PIP = "  error: subprocess-exited-with-error\n      {}\nerror: metadata-generation-failed"
MAVEN = "{}\n[ERROR] Failed to execute goal a on project b: Process terminated with exit code: 1 -> [Help 1]"


@pytest.mark.parametrize(
    ("form", "cause", "other"),
    [
        (
            "ERROR: Migration failed\nMessage : {}",
            'relation "orders" already exists',
            "must be owner of orders",
        ),
        ("│ Error: Initialization failed\n│ \n│ {}", "The backend has changed", "The token has expired"),
        ("{}\nfatal: Could not read from remote repository.", "Host key mismatch", "Repository not found."),
        (GRADLE, "invalid source release: 17", "Could not find com.acme:tax:1.2."),
        (PUSH, "[rejected] main -> main (fetch first)", "[remote rejected] main -> main (hook declined)"),
        (PIP, "Error: pg_config executable not found.", "Exception: Can not find valid pkg-config name."),
        (MAVEN, "Failed to configure a DataSource", "Port 8080 was already in use."),
        ("[INFO] Building\n[SEVERE] {}", "Conflicting outputs were detected", "The builder is out of date"),
        ("Analyzing\n[!] {}", "The sandbox is out of sync with the lock", "No Podfile found in the folder"),
        ("Reading package lists...\nE: {}", "Unable to locate package jq", "Unable to locate package zig"),
        ("** (Mix) {}", "Can't continue due to errors on dependencies", "The database couldn't be created"),
        ("Error response from daemon: {}", "network edge not found", "pull access denied for shop"),
        ("ERROR 2002 (HY000): {}", "Can't connect through socket 'a.sock'", "Unknown server host 'db'"),
        ("✘ [ERROR] Could not resolve {}", '"zod"', '"./tax"'),
        ("CMake Error at a.txt:3 (find_package):\n  {}", "Could NOT find Boost", "Could NOT find ZLIB"),
        ("go: {}", "updates to go.mod needed", "go.mod wants a newer toolchain"),
        ("[错误] 启动失败\n原因：{}", "缺少数据库驱动", "配置文件格式不正确"),
    ],
)
def test_a_fix_is_told_for_its_own_cause_alone(told, form, cause, other):
    same, another = told(form.format(cause), "make setup", [form.format(cause), form.format(other)])
    assert "make setup" in same
    assert another == ""


def test_a_line_without_its_cause_is_searched_for_but_not_answered_unasked(told, memex):
    line = "ERROR: Migration failed"
    assert told(f"{line}\nrelation orders already exists", "flyway repair", [line]) == [""]
    assert [fix.steps for fix in memex.fixes(line)] == [["$ flyway repair"]]


@pytest.mark.parametrize(("file", "is_told"), [("Podfile", True), ("Cart.swift", False)])
def test_an_error_without_a_label_is_not_fixed_by_code(told, file, is_told):
    error = "[!] The platform of the target is not compatible"
    assert any(told(error, edit("11", "13", f"/work/shop/{file}"), [error])) == is_told


MODULE = "Error: Cannot find module '{}'"
COLUMN = "OperationalError: no such column: {}"


@pytest.mark.parametrize(
    ("form", "name", "other", "fix", "is_told"),
    [
        (MODULE, "zod", "dayjs", "npm install", True),
        (MODULE, "zod", "dayjs", "npm install zod", False),
        (MODULE, "zod", "./tax", "npm install", False),
        (MODULE, "zod", "dayjs", "npm run build", False),
        (COLUMN, "order.coupon", "user.phone", "python manage.py migrate", True),
        ("ModuleNotFoundError: No module named '{}'", "yaml", "toml", "pip install pyyaml", False),
        ("ModuleNotFoundError: No module named '{}'", "yaml", "toml", "pip install -r all.txt", True),
        ("ModuleNotFoundError: No module named '{}'", "auth", "torch", "pip install -e ../lib", False),
        ("ModuleNotFoundError: No module named '{}'", "yaml", "shop.utlis", "uv sync", False),
        ("AttributeError: '{}' object has no attribute 'phone'", "User", "NoneType", "uv sync", False),
        ("TypeError: Cannot read properties of undefined (reading '{}')", "a", "b", "prisma generate", False),
        (COLUMN, "order.coupon", "user.phone", "uv sync", False),
        ("Error: the ledger is {} today", "locked", "missing", "npm install", False),
    ],
)
def test_only_catching_up_holds_for_another_name(told, form, name, other, fix, is_told):
    [context] = told(form.format(name), fix, [form.format(other)])
    assert (f"fixed a similar error: {form.format(name)}" in context) == is_told
    assert bool(context) == is_told


@pytest.mark.parametrize(
    ("fix", "is_told"),
    [
        ("sudo apt install libpq-dev", True),
        ("sudo apt-get update -qq && sudo apt-get install -y libpq-dev 2>&1 | tail -3", True),
        ("sudo systemctl start postgresql", True),
        ("sudo apt install ./libpq.deb", False),
        ("sudo apt install --allow-unauthenticated libpq-dev", False),
        ("sudo apt install libpq-dev && sudo chmod 666 /etc/pg", False),
        ("sudo apt install libpq-dev libpq5-", False),
        ("sudo apt remove libpq5", False),
        ("sudo dnf update -y", False),
        ("sudo pip install psycopg", False),
        ("sudo systemctl stop firewalld", False),
    ],
)
def test_sudo_is_told_only_for_a_systems_package_or_service(told, fix, is_told):
    error = "ImportError: libpq.so.5: cannot open shared object file"
    assert any(told(error, fix, [error])) == is_told


@pytest.mark.parametrize(
    "fix",
    [
        "git checkout -- .",
        "git --work-tree web checkout -- .",
        "helm --kube-context dev uninstall web",
        "bin/rails db:reset",
        "cd api\nbin/rails db:schema:load",
        f"kubectl --kubeconfig {'clusters/' * 30}config delete pod web",
        [*run("bin/rails db:drop"), *run("bin/rails db:create")],
    ],
)
def test_a_fix_that_discards_work_or_data_is_searched_for_but_not_told(told, memex, fix):
    error = "error: Your local changes would be overwritten by merge"
    assert told(error, fix, [error]) == [""]
    assert memex.fixes(error)


@pytest.mark.parametrize(
    ("fix", "is_told"),
    [
        ("kill -9 31877", False),
        ("docker stop 3f2a9c1b7d4e", False),
        ("kubectl rollout restart pod/web-7d9f8b6c5d-x2k4q", False),
        ("rm /tmp/tmp.Xk29fLq0aB/lock", False),
        ("rm /tmp/tmpk3x_9a1b/lock", False),
        ("docker stop shop-db-1", True),
        ("rm /tmp/shop.lock", True),
        ("kill -9 $(lsof -ti:8080)", True),
    ],
)
def test_a_value_of_that_moment_is_not_offered(told, fix, is_told):
    error = "Web server failed to start. Port 8080 was already in use."
    assert any(told(error, fix, [error])) == is_told


@pytest.mark.parametrize("fix", ["kill $(lsof -ti:3000)", "export PORT=3001"])
@pytest.mark.parametrize("address", [":::", "127.0.0.1:"])
def test_a_number_from_the_error_holds_only_for_the_same_number(told, fix, address):
    error = f"Error: listen EADDRINUSE: address already in use {address}{{}}"
    same, *others = told(error.format(3000), fix, map(error.format, (3000, 5432, 30001)))
    assert (fix in same, others) == (True, ["", ""])


def test_so_does_one_in_the_command_that_worked_instead(history, memex):
    error = "ValueError: the checkpoint of step {} is truncated"
    failed = run("python train.py", error.format(4000), fails=True)
    history.session(user("go"), *failed, *run("python train.py --resume 3999", "ok"))
    memex.sync()
    events = (HookEvent("failure", new_id(), "/work/shop", error.format(step)) for step in (4000, 7000))
    assert [bool(memex.recall(event)) for event in events] == [True, False]


@pytest.mark.parametrize(
    ("form", "number", "other"),
    [
        ("go: go.mod requires go >= 1.{} (running go 1.20)", 21, 24),
        (
            "curl: (7) Failed to connect to localhost port {} after 0 ms: Couldn't connect to server",
            5432,
            3000,
        ),
        ("Error: connect ECONNREFUSED 127.0.0.1:{}", 5432, 6379),
    ],
)
def test_another_version_or_port_is_another_error(told, form, number, other):
    now = [form.format(number), form.format(other)]
    assert list(map(bool, told(form.format(number), "make setup", now))) == [True, False]


@pytest.mark.parametrize(
    "output",
    [
        "Starting the shop server now\nWARN redis is down",
        "Loaded the configuration, no errors found",
        'Job for nginx.service failed because the control process exited with error code.\nSee "journalctl".',
    ],
)
def test_output_without_a_cause_has_no_fix(told, output):
    assert told(output, "make setup", [output]) == [""]


def test_a_panic_is_known_by_its_message_in_any_test(told):
    panic = (
        "test {0} ... FAILED\nthread '{0}' panicked at tests/db.rs:2:1:\n{1}\ntest result: FAILED. 2 failed"
    )
    busy, denied = "create db: sorry, too many clients already", "create db: the role may not do that"
    now = [panic.format("pays", busy), panic.format("orders", denied)]
    assert list(map(bool, told(panic.format("orders", busy), "docker restart db", now))) == [True, False]


def test_mavens_missing_artifact_is_the_same_in_any_module(told):
    error = (
        "[ERROR] Failed to execute goal on project {0}: Could not resolve dependencies for project"
        " com.acme:{0}:jar:1.0: Could not find artifact com.acme:{1}:jar:1.0 -> [Help 1]"
    )
    now = [error.format("job", "core"), error.format("web", "sdk")]
    assert list(map(bool, told(error.format("web", "core"), "make setup", now))) == [True, False]


def test_a_number_that_was_worked_out_from_the_error_is_not_handed_on(told):
    error = "error: Dirty database version {}. Fix and force version."
    same, *others = told(error.format(16), "migrate -path db force 15", map(error.format, (16, 21, 15)))
    assert ("force 15" in same, others) == (True, ["", ""])


def test_a_number_that_has_nothing_to_do_with_the_errors_is_handed_on(told):
    error = "Error: connect ECONNREFUSED after {} attempts to reach the broker"
    [text] = told(error.format(3), "docker compose --compatibility up --wait-timeout 30", [error.format(4)])
    assert "--wait-timeout 30" in text


def test_a_push_that_a_server_declined_is_known_by_the_servers_reason(told):
    declined = "remote: {}\n ! [remote rejected] HEAD -> main (pre-receive hook declined)"
    outputs = [declined.format(each) for each in ("This platform is not in the lock", "Your Ruby is too old")]
    earlier = f"remote: Resolving deltas: 100% (2/2)\n{outputs[0]}"
    same, other = told(earlier, "bundle lock --add-platform x86_64-linux", outputs)
    assert ("add-platform" in same, other) == (True, "")


@pytest.mark.parametrize(
    "frame",
    [
        "Command exited with code 1",
        "[Command exited with code 1]",
        "Command failed with exit code 2.",
        "<exited with exit code 1>",
        "Exit Code: 1",
    ],
)
def test_an_agents_line_on_the_exit_code_is_no_cause(told, frame):
    error = "ImportError: libpq.so.5: cannot open shared object file"
    [text] = told(error, "make setup", [f"{error}\n\n{frame}"])
    assert "make setup" in text


NO_LIBPQ = "ImportError: libpq.so.5: cannot open shared object file"


@pytest.mark.parametrize(
    ("first", "between", "conclusion", "said"),
    [
        ("", "", "Added the VAT report. All tests pass.", []),
        ("", "", "The report rounds down, because the law says so.", []),
        ("", "", "The VAT report is in tax.py.", []),
        ("", "", "The VAT report is described in README.md.", []),
        ("", "The VAT report needs a paragraph too.", "Done.", []),
        ("", "", "Added VAT. db.py now uses the wheel. Shall I commit?", ["db.py now uses the wheel."]),
        ("", "", "Added VAT. The wheel brings libpq.so.5 along.", ["The wheel brings libpq.so.5 along."]),
        ("", "", "增值税报表已完成。db.py 改用了新驱动。", ["db.py 改用了新驱动。"]),
        ("This machine has no driver.", "", "Added VAT.", ["This machine has no driver."]),
        ("", "The cause is the old driver.", "Added VAT.", ["The cause is the old driver."]),
    ],
)
def test_only_words_on_the_error_or_its_fix_are_quoted(history, memex, first, between, conclusion, said):
    history.session(
        user("add a VAT report"),
        *edit("a", "b"),
        *run("./check", NO_LIBPQ, fails=True),
        *([assistant(first)] if first else []),
        *edit("psycopg2", "psycopg", "/work/shop/db.py"),
        *([assistant(between)] if between else []),
        *edit("a", "b", "/work/shop/README.md"),
        *edit("psycopg2", "psycopg"),
        *run("./check", "ok"),
        assistant(conclusion),
    )
    memex.sync()
    lines = memex.recall(HookEvent("failure", new_id(), "/work/shop", NO_LIBPQ)).context.splitlines()
    assert [line.partition(": ")[2] for line in lines if line.startswith(("The agent said", "Why"))] == said
