"""Secrets that look like prose, code or a setting, each beside a near miss that must stay."""

import pytest
from rollouts import Rollout
from talk import Talk, text

VALUE = "Xk29mQ7pLw4z"
SHARED = ["markdown", "html", "handoff"]
# The place, the secret that stands in it, and the near miss.
CASES = [
    ('"password": "{}"', "blue fish 42 Tacos", '"password": "At least 8 characters"'),
    ("password = '{}'", "my cat has fleas", 'forgotPassword: "Sign in another way"'),
    ('DB_PASSWORD="{}"', "my dog k8Zq2Lx9Vb", 'print("password: " + name2 + "!")'),
    ('DB_PASSWORD="{}"', "you must remember this", 'DB_PASSWORD="Must be set"'),
    ('DB_PASSWORD="{}"', "Correct horse battery", 'DB_PASSWORD="your password here"'),
    ("DB_PASSWORD={}", "red boat 17 Lamps", "DB_PASSWORD=$PW npm run dev"),
    ("GMAIL_APP_PASSWORD={}", "qrst uvwx yzab cdef", "PASSWORD=test make some more cake"),
    ("smtp_password: {} # mail", "hkwp mrxn bdlc qzvt", "password: what they type when asked"),
    ("DB_PASSWORD={}", "Winter(2024)", "DB_PASSWORD=generate(16)"),
    ("run -e DB_PASSWORD={} app", "Blue.Falcon77", "connect(DB_PASSWORD=settings.db2)"),
    ("DB_PASSWORD={}", "Green.Monkey", "DB_PASSWORD=process.env.DB"),
    ("password: {}", "Summer(2025)", "password: String(255)"),
    ("JWT_SECRET={}", "purple-monkey-dishwasher", "TLS_SECRET=ingress-tls"),
    ('"secret": "{}"', "old oak 31 Rivers", '"secret": "what signs the cookies"'),
    ("DB_PASSWORD_READONLY={}", "iW3hK69s14AjQz7p", "PASSWORD_POLICY=strict"),
    ("PASSWORD_DB={}", "nZAtB59!pb6tx", "PASSWORD_ENCRYPTION=scram-sha-256"),
    ("PASSWORD_KEYCLOAK={}", "Autumn2023", "PASSWORD_FILE=db2.txt"),
    ('dbPasswordReplica = "{}"', "p7Rt2!vLq9", 'passwordless = "q8Su3!wMr0"'),
    ("API_KEY_POSTMARK={}", "86305d61-f570-441c-a8fd-4c20629ac855", "API_KEY_ID=7f3a9c21d4"),
    ("TOKEN_CI={}", "f8s7d6g5h4j3", "TOKEN_PRESENT = 0x000000E0"),
    ("COMPASS_DB_PASSWORD={}", "xVUsPO9!XqU7P", "COMPASS=north2east"),
    ("REPUBLIC_API_KEY={}", "a8Kd02mZq1", "NEXT_PUBLIC_API_KEY=b9Le13nAr2"),
    ("PUBLIC_DB_PASSWORD={}", "c0Mf24oBs3", "next_page_token=d1Ng35pCt4"),
    ("create user a identified by '{}';", "I2A1Sw9!sFyxO", "Rows are identified by 'uuid4'."),
    ("IDENTIFIED WITH mysql_native_password BY '{}';", "MeA0Wd9!0x8wn", "IDENTIFIED WITH sha256"),
    ("ALTER USER postgres PASSWORD '{}';", "L861Zr9!8qhFT", "ALTER USER a PASSWORD EXPIRE;"),
    ("alter role a\n  password '{}';", "M972As0!9riGU", "Rename the password 'field2'"),
    ('<add key="SmtpPassword" value="{}" />', "xD3rlZ9!Lfbva", '<add key="Host" value="mx2.a" />'),
    ("curl a.test \\\n  -X POST -u admin:{}", "RHAOsC9!Uyl3S", "curl a.test\nrun -u 1000:1000"),
    ("curl a.test \\\n\t-su admin:{}", "SIBPtD0!Vzm4T", "docker run \\\n  -d -u app:staff2"),
    ("mysql -h db \\\n  -u root -p{}", "TJCQuE1!Wan5U", "mysql app\nfind . -print0"),
    (
        "AKIA" + "QZ7RT2WMK4LPB6VN,{}",
        "7JXcVFSgU5duIZplpMUy" + "wyvzfF8zUjQUPGDN3jfU",
        "AKIA" + "IOSFODNN7EXAMPLE," + "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
    ),
]


def exported(cr, *texts):
    talk = Talk()
    for each in texts:
        talk.user(each)
    return cr("export", "--redact", talk.save()).out


def test_each_is_masked_whole_and_wherever_it_recurs(cr):
    out = exported(cr, *(f"{place.format(it)}\nSo <{it}>" for place, it, _ in CASES))
    assert [it for _, it, _ in CASES if it[:6] in out or it[-6:] in out] == []
    assert out.count("So <[masked ") == out.count("]>") == len(CASES)


def test_the_near_misses_stay(cr):
    out = exported(cr, *(miss for _, _, miss in CASES))
    assert [miss for _, _, miss in CASES if miss not in out] == []


def test_an_app_password_without_its_blanks(cr):
    out = exported(cr, "APP_PASSWORD=qrst uvwx yzab cdef", "Try qrstuvwxyzabcdef")
    assert "Try [masked password]" in out


def test_the_command_after_a_password_stays(cr):
    out = exported(cr, "PGPASSWORD=sunshine psql shop admin", f"DB_PASSWORD={VALUE} app serve now")
    assert "=[masked password] psql shop admin" in out and "=[masked password] app serve now" in out


def with_attachments(megabytes=0):
    talk = Talk()
    talk.user("Use @.env")
    file = {"filePath": "/p/.env", "content": f"DB_PASSWORD={VALUE}\nDB_HOST=db7.internal\n"}
    talk.add("attachment", attachment={"type": "file", "content": {"type": "text", "file": file}})
    for _ in range(megabytes):
        talk.add("progress", data="x" * 1_000_000)
    talk.reply(text(f"I log in to db7.internal with {VALUE} now"))
    return talk.save()


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.parametrize("megabytes", [0, 34])  # a big input has another decoder
def test_a_secret_that_only_an_attached_file_names(cr, name, megabytes):
    out = cr("export", "-f", name, with_attachments(megabytes)).out
    assert VALUE not in out and "db7.internal with" in out


@pytest.mark.parametrize("name", SHARED)
def test_a_secret_that_only_a_developer_message_names(cr, name):
    rollout = Rollout()
    rollout.say("developer", f"DB_PASSWORD={VALUE}\nDB_HOST=db7.internal")
    rollout.say("assistant", f"I log in to db7.internal with {VALUE} now")
    out = cr("export", "-f", name, rollout.save()).out
    assert VALUE not in out and "db7.internal with" in out
