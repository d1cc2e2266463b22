"""A program's own options say where a command acts, and its verb says what it does."""

import pytest

from datasette_memex.calls.advice import discards_work, is_harmful
from datasette_memex.calls.forms import first_step, form_of, head_of
from datasette_memex.calls.obstacles import obstacle_of_command
from datasette_memex.calls.purposes import purpose_of
from datasette_memex.calls.verbs import verb_first


def meaning(command):
    step = first_step(command)
    return head_of(step), step.effect, step.installs(), purpose_of(step), is_harmful(command)


@pytest.mark.parametrize(
    ("program", "options", "rest"),
    [
        ("kubectl", "-n test", "apply -f web.yml"),
        ("kubectl", "-n logs", "delete pod web"),
        ("kubectl", "--context c -n x --kubeconfig k", "logs web"),
        ("helm", "--kube-context dev -n x", "uninstall web"),
        ("terraform", "-chdir=test", "plan"),
        ("aws", "--profile dev", "s3 cp a s3://b"),
        ("aws s3", "--profile dev", "rb s3://b"),
        ("gh", "-R acme/shop", "pr merge 1"),
        ("git", "--git-dir d/.git", "clean -fd"),
        ("git", "--no-pager -C d", "diff"),
        ("npm", "--prefix web", "ci"),
        ("npm", "--prefix=web -s", "publish"),
        ("npm", "--prefix deploy", "test"),
        ("pnpm", "--filter e2e", "build"),
        ("pnpm", "-w", "add zod"),
        ("docker", "--context dev", "compose up"),
        ("docker compose", "-f a.yml -p test --compatibility", "stop"),
        ("sudo make", "-C deploy CC=clang", "lint"),
        ("cargo", "+nightly", "check"),
        ("./mvnw", "-q -pl core -am", "install"),
    ],
)
def test_options_before_the_verb_do_not_change_what_it_means(program, options, rest):
    assert meaning(f"{program} {options} {rest}") == meaning(f"{program} {rest}")


@pytest.mark.parametrize(
    "command",
    [
        "kubectl -n shop delete pod web",
        "kubectl --context dev drain node1",
        "helm --kube-context dev uninstall web",
        "helm rollback web",
        "terraform -chdir=infra destroy",
        "aws --profile dev s3 rm s3://b/k",
        "aws --profile dev ec2 terminate-instances --instance-ids i-1",
        "gcloud --project p compute instances delete web",
        "npm --prefix web unpublish shop",
        "docker -H h volume rm data",
        "docker compose -f a.yml down -v",
        "RAILS_ENV=test bin/rails db:schema:load",
        "bundle exec rake db:migrate db:structure:load",
        "docker compose exec web rails db:reset",
        "rails db:drop",
        "rails db:seed:replant",
        "php artisan migrate:refresh",
        "mix ecto.reset",
        "npx prisma migrate reset",
        "npm run db:resetAll",
        "npm run test:db:reset",
        "make test db-reset",
        "docker compose run test rails db:reset",
        "kubectl exec web -- rails db:reset",
        "./gradlew flywayClean flywayMigrate",
        "./gradlew :api:dbReset",
        "mvn flyway:clean",
        "flyway -user=shop clean",
        "mvn liquibase:dropAll",
        "gh release delete-asset v1 a.zip",
        "gh repo deploy-key delete 1",
        "az storage blob delete-batch -s logs",
        "docker system prune -f --volumes",
        "docker system prune --volumes -f",
        "rsync --delete -a dist/ web:/srv",
        "rsync -a dist/ web:/srv --delete-after",
    ],
)
def test_a_verb_that_destroys_data_is_a_harmful_change_and_no_routine(command):
    assert meaning(command)[1:] == ("changes", False, None, True)
    assert discards_work(command)


@pytest.mark.parametrize(
    "command",
    [
        "rails db:migrate",
        "rails db:schema:dump",
        "npm uninstall moment",
        "npm run db:download",
        "docker compose down",
        "docker rm web",
        "pytest -k db_reset",
        "docker compose exec web pytest -k db_reset",
        "npm test -- schema-refresh",
        "cargo test db_reset",
        "./gradlew test --tests dbReset",
        "./gradlew clean flywayMigrate",
        "./gradlew flywayMigrate clean",
        "mix ecto.setup",
        "git switch db-reset",
        "gh pr checkout delete-old-api",
        "gh pr merge delete-old-api",
        "kubectl get pods delete-worker",
        "kubectl port-forward delete-worker 80",
        "kubectl describe job db-reset",
        "gcloud compute instances describe delete-worker",
        "docker system prune -f",
        "aws s3 sync . s3://b",
        "rsync -a --delay-updates dist/ web:/srv",
        "kubectl -n delete get pods",
        "pytest tests/db_reset_test.py",
        "grep -r db:reset docs",
        'git commit -m "Explain db:reset"',
    ],
)
def test_other_verbs_and_mere_mentions_destroy_no_data(command):
    assert not discards_work(command)


def test_asking_a_cluster_changes_nothing():
    assert [first_step(each).effect for each in ("kubectl -n x get pods", "go get x")] == ["runs", "changes"]


def test_a_form_has_the_verb_after_any_number_of_options():
    start = "kubectl --context c --kubeconfig k -n x --as u --user v --cluster w"
    assert form_of(first_step(f"{start} top pods")) == f"{start} top pods"


@pytest.mark.parametrize(
    ("command", "output", "key"),
    [
        ("git -C web log --graphs", "error: unknown option --graphs", "option git log --graphs"),
        ("git -C web --nopager log", "unknown option: --nopager", "option git --nopager"),
        ("npm --prefix web run tset", 'Missing script: "tset"', "subcommand npm --prefix web run tset"),
        ("npm -s run tset", 'Missing script: "tset"', "subcommand npm run tset"),
        ("helm -n x install web", "Permission to use Bash has been denied", "denied helm install"),
    ],
)
def test_an_obstacle_is_named_after_its_verb(command, output, key):
    assert obstacle_of_command(command, output, "failed").key == key


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("docker compose -f a.yml logs -f web", "docker compose logs -f web"),
        ("git -C web switch -c topic", "git switch -c topic"),
        ("kubectl exec -n x web -- head -n 1 log", "kubectl exec web -- head -n 1 log"),
        ("pnpm build --filter e2e", "pnpm build"),
        ("npm test -w --silent", "npm test --silent"),
    ],
)
def test_the_options_of_a_verb_stay(command, kept):
    assert verb_first(command.split()) == kept.split()


def test_the_name_of_a_test_does_not_change_what_its_command_is_for():
    assert meaning("npm test -- schema-refresh")[1:] == ("runs", False, "test", False)


@pytest.mark.parametrize("command", ["bin/rails db:setup", "aws s3 sync . s3://b --delete"])
def test_a_set_up_or_a_sync_may_destroy_data(command):
    assert is_harmful(command)
    assert discards_work(command)
