"""Every secret here is made up while the test runs."""

import base64
import json
import random
import string
from urllib.parse import quote

import pytest
from talk import OTHER, Talk, text

DRAW = random.Random(14)


def made(size, letters=string.ascii_letters + string.digits):
    return "".join(DRAW.choices(letters, k=size - 1)) + "7"


def hexed(size):
    return made(size, "0123456789abcdef")


def encoded(value):
    return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")


TOKENS = [
    *(start + made(size) for start, size in {
        "sk-ant-api03-": 95, "sk-ant-oat01-": 95, "sk-proj-": 120, "sk-": 48, "gsk_": 52,
        "xai-": 80, "pplx-": 48, "hf_": 34, "r8_": 37, "nvapi-": 64, "AIza": 35, "GOCSPX-": 28,
        "ya29.": 120, "ghp_": 36, "gho_": 36, "ghs_": 36, "github_pat_": 82, "glpat-": 20,
        "npm_": 36, "pypi-AgEIcHlwaS5vcmc": 70, "dckr_pat_": 27, "sk_live_": 24, "rk_live_": 99,
        "whsec_": 32, "sq0atp-": 22, "xoxb-123456789012-1234567890123-": 24, "xapp-1-A0-": 64,
        "hooks.slack.com/services/T0123ABCD/B0123ABCD/": 24, "123456789:AA": 33, "hvs.": 90,
        "discord.com/api/webhooks/123456789012345678/": 68, "lin_api_": 40, "ntn_": 46,
        "ATATT3": 180, "tskey-auth-": 40, "dp.st.prd.": 43, "sntrys_": 90, "figd_": 40,
    }.items()),
    *(start + hexed(size) for start, size in {
        "sk-or-v1-": 64, "dop_v1_": 64, "shpat_": 32, "dapi": 32, "SK": 32, "sbp_": 40, "key-": 32,
    }.items()),
    "AKIA" + made(16, string.ascii_uppercase + "234567"),
    f"abc8Q~{made(34)}",
    f"SG.{made(22)}.{made(43)}",
    f"MT{made(24)}.{made(6)}.{made(38)}",
    f"{encoded({'alg': 'HS256'})}.{encoded({'sub': made(9)})}.{made(43)}",
]  # fmt: skip
SETTINGS = [
    "DB_PASSWORD={}", "export API_KEY='{}'", 'password = "{}"', "password: {}", "SMTP_PASS={}",
    '{{"client_secret": "{}"}}', '"{{\\"apiKey\\": \\"{}\\"}}"', "aws_secret_access_key = {}",
    "postgres://app:{}@db.test/app", "redis://:{}@cache.test", "Authorization: Bearer {}",
    "curl -H 'X-Api-Key: {}' api.test", "curl -u admin:{} api.test", "mysql -u root -p{} app",
    "sshpass -p {} ssh box", "tool --token {} run", "tool --password={}", "the password is {}.",
    "https://api.test/v1?access_token={}&page=2", "Server=db;Uid=app;Pwd={};Port=1",
    "AccountName=a;AccountKey={};Suffix=b", "<password>{}</password>", "//r.test/:_authToken={}",
    "machine a.test login me password {}", "Cookie: theme=dark; sessionid={}", "SECRET_KEY: {}",
    "- name: DB_PASSWORD\n  value: {}", "CREATE USER a IDENTIFIED BY '{}';",
    "ALTER ROLE a WITH PASSWORD '{}'", "SECRET_KEY = 'x(^{})%'", 'os.environ["API_KEY"] = "{}"',
    "amqp://app:a/{}@mq.test",
    "docker login -u me -p {} r.test", "const secret: string = '{}';", "'password' => '{}',",
    "DB_PW={}", "https://{}@git.test/a.git", "AZURE_DEVOPS_PAT={}", "API_KEY_WEATHER={}",
    "define('DB_PASSWORD', '{}');", 'os.getenv("API_KEY", "{}")', "env.API_KEY || '{}'",
    'db.setPassword("{}")', '<add key="ApiKey" value="{}" />', "| API key | `{}` |",
    "use this token {}", "https://maps.test/api?key={}&z=1", 'stripeKey: "{}"', 'password = b"{}"',
    "set -gx API_KEY {}", "echo {} | sudo -S ls", "requirepass {}", "sqlcmd -U sa -P {}",
    'get(url, auth=("me", "{}"))', "me:{}@tcp(db:3306)/app", 'const apiKey =\n  "{}";',
    'api_key: Optional[str] = "{}"', '#define WIFI_PASSWORD "{}"', '"refresh": "{}"',
    "\x1b[01;31m\x1b[KAPI_KEY\x1b[m\x1b[K={}",
]  # fmt: skip
HARMLESS = [
    f"cache_key = {hexed(32)}", f"The tests pass {hexed(40)}", f"key_id: {made(24)}",
    '["password", "address2"]', f"I fixed the token. {hexed(40)}", f"keys/{made(24)}.json",
    'checkPassword("field2-Name")',
    "password = getpass()", "token = self.next_token", "password: string;", "API_KEY=${API_KEY}",
    "API_KEY=your-api-key-here", "PASSWORD=$DB_PASSWORD", 'api_key = os.environ["API_KEY"]',
    "Authorization: Bearer <token>", "postgres://user:password@localhost/db", "max_tokens: 4096",
    "--- PASS: TestSha256Sum (0.00s)", f"commit {hexed(40)}", f"sha256:{hexed(64)}",
    "id 5e551011-0000-4000-8000-00000000c0de", "sk-learn-is-a-library-for-machine-learning",
    "AKIA" + "IOSFODNN7EXAMPLE", "ghp_" + "x" * 36, 'key: "user-profile-2"', "PWD=/home/dev/app2",
    'password: "Enter your password"', "Password: cfg.Password,", "mkdir -p build2024/out",
    'run --token "$E2E_TOKEN"', '"cost_per_token": 0.000015',
    "token: ${{ secrets.GITHUB_TOKEN }}", "Bearer authentication", "ssh://git@host:22/a@b",
    "-----BEGIN PRIVATE KEY----- starts a key file, ThisIsNotOneOfThemAtAll",
]  # fmt: skip


def said(*texts, **options):
    talk = Talk(**options)
    for each in texts:
        talk.user(each)
    return talk.save()


def test_the_vendors_forms_and_the_places_where_secrets_stand(cr):
    values = [made(24) for _ in SETTINGS]
    path = said(
        *(f"Try {token} now" for token in TOKENS), *map(str.format, SETTINGS, values, strict=True)
    )
    report = cr("export", "--redact", "--output", "out.txt", path).report
    with open("out.txt") as file:
        out = file.read()
    assert [token for token in TOKENS if token[-12:] in out] == []
    assert [line for line, v in zip(SETTINGS, values, strict=True) if v[-9:] in out] == []
    assert report["counts"]["secrets"] == len(TOKENS) + len(SETTINGS)
    assert "Try [masked GitHub token] now" in out and "&page=2" in out
    assert "secrets masked; images were not examined" in out


def test_code_placeholders_hashes_and_ids_stay(cr):
    out = cr("export", "--redact", said(*HARMLESS)).out
    assert [line for line in HARMLESS if line not in out] == []


@pytest.mark.parametrize("name", ["text", "jsonl", "markdown", "html", "handoff"])
def test_a_value_is_masked_before_its_clue_and_in_titles_and_paths(cr, name):
    value, talk = made(20), Talk()
    talk.cwd = f"/home/dev/{value}"
    talk.user(f"Log in with {value} please")
    talk.use(talk.call("Write", file_path=f"/tmp/{value}.txt", content="x"))
    talk.use(talk.call(), f"DB_PASSWORD={value}")
    talk.reply(text(f"I used {value}"))
    path, is_shared = talk.save(), name not in ("text", "jsonl")
    assert (value in cr("export", "-f", name, path).out) != is_shared
    assert value in cr("export", "-f", name, "--no-redact", path).out
    for more in ([], ["--tools"], ["--tools", "--replay"]):
        out = cr("export", "-f", name, "--redact", *more, "-", stdin=talk.dump()).out
        assert value[:8] not in out and "Log in with" in out and "masked password" in out


@pytest.mark.parametrize("signs", ["a;b=", "x9&ab=", "ab(", 'Kq2"', "Ab3.Kd9.x"])
def test_a_drawn_password_runs_to_the_end_of_its_line(cr, signs):
    out = cr("export", "--redact", said(f"A=1\nDB_PASSWORD={signs}Zk{made(6)}\nB=2")).out
    assert "A=1\nDB_PASSWORD=[masked password]\nB=2" in out


@pytest.mark.parametrize("name", ["markdown", "html", "handoff"])
def test_a_key_whose_start_a_search_has_coloured(cr, name):
    rest = made(36)
    path = said(f"Found \x1b[01;31m\x1b[Kghp_\x1b[m\x1b[K{rest} there")
    out = cr("export", "-f", name, path).out
    assert rest not in out and "masked GitHub token" in out


def test_a_long_value(cr):
    value = made(3000)
    out = cr("export", "--redact", said(f'"private_key_b64": "{value}"', f"TOKEN=a{value}b")).out
    assert value[:9] not in out and value[-9:] not in out


def test_other_spellings(cr):
    start, end = made(8), made(8)
    value = f'{start}"/é&{end}'
    path = said(json.dumps(value), quote(value, ""), json.dumps(json.dumps(value)),
                f"password = '{value}'")  # fmt: skip
    out = cr("export", "--redact", path).out
    assert (start in out, end in out, out.count("[masked password]")) == (False, False, 4)


def test_an_ordinary_word_is_masked_only_as_a_password(cr):
    talk = Talk()
    talk.user("POSTGRES_PASSWORD=sunshine and db://app:sunshine@host. What sunshine today!")
    talk.use(talk.call("login", password="moonlight", form={"password": "starlight"}))
    out = cr("export", "--redact", "--tools", "-f", "jsonl", talk.save()).out
    assert (out.count("sunshine"), "light" in out) == (1, False)


def test_a_private_key_whole_numbered_escaped_and_cut(cr):
    lines, edge = [made(64) for _ in range(5)] + [made(10) + "=="], "-----{} RSA PRIVATE KEY-----"
    key = "\n".join([edge.format("BEGIN"), *lines, edge.format("END")])
    numbered = "\n".join(f"{n:6}→{line}" for n, line in enumerate(key.split("\n")))
    for shown in (key, numbered, json.dumps(key)):
        result = cr("export", "--redact", said(f"Is {lines[2]} a part?", shown))
        assert [line for line in lines if line[:10] in result.out] == []
        assert "1 secret masked" in result.err
    assert lines[1] not in cr("export", "--redact", said(key[:170])).out


def test_one_session_shows_the_secret_of_another(cr, home):
    value = made(20)
    first, second = said(f"Use {value}"), said(f"API_TOKEN={value}", session=OTHER)
    assert value not in cr("export", "-f", "markdown", first, second).out
    piped = cr("export", "-f", "markdown", "-", second, stdin=first.read_bytes()).out
    assert "Use [masked token]" in piped.replace("\\", "")
    reports = cr("export", "-f", "markdown", "-o", "out/", first, second).reports
    assert [report["counts"]["secrets"] for report in reports] == [1, 1]


def test_hide(cr):
    token = "ghp_" + made(36)
    path = said(f"Acme (Ltd.) pays Bo with {token}")
    out = cr("export", "--hide", "Acme (Ltd.)", "--hide", "Bo", "--hide", "dev-app", path).out
    assert f"[masked text] pays [masked text] with {token}" in out and "dev-app" not in out
    assert cr("export", "--hide", "", path).status == 2


def test_no_text_makes_it_slow(cr):
    """At this size, a pattern that backtracks would not end."""
    units = ["a", "sk-", "eyJaaaaaaa-", "password=", "://a:", "token ", " -p", "Aa", "1", '\\"']
    units += ["-----BEGIN PRIVATE KEY-----", "bearer ", "key:a.", "cookie: sid=", "pass='"]
    many = " ".join(f"TOKEN={made(20)}" for _ in range(3000))
    path = said(*("password=" + unit * (100_000 // len(unit)) for unit in units), many)
    assert cr("export", "--redact", path).out.count("TOKEN=[masked token]") == 3000


@pytest.mark.parametrize("megabytes", [5, 20])
def test_a_session_too_large_for_one_core_or_to_be_held(cr, megabytes):
    value = made(20)
    path = said(f"Use {value}", *["words " * 170_000] * megabytes, f"API_TOKEN={value}")
    result = cr("export", "--redact", path)
    assert (result.out.count("[masked token]"), "1 secret masked" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("<key>API_TOKEN</key>\n\t<string>{}</string>", made(32)),
        ("curl -b session={} api.test", made(32)),
        ("redis-cli -h cache AUTH {}", made(32)),
        ("tls.key: {}", made(64)),
        ("https://api.test/weather?q=Oslo&appid={}", hexed(32)),
        (
            'MNEMONIC="{}"',
            "crane orbit velvet maple tunnel quiz badge lemon ivory pulse scout yard",
        ),
    ],
)
def test_rarer_places(cr, place, secret):
    talk = Talk()
    talk.user(place.format(secret))
    out = cr("export", "--redact", talk.save()).out
    assert "[masked" in out and secret not in out
