"""Samples are put together from parts, so that no scanner takes this file for a leak."""

import random
import re
import string

import pytest

from nafuda.base.secrets import mask, table

ALNUM = string.ascii_letters + string.digits
HEX = "0123456789abcdef"


def noise(length, letters=ALNUM, seed=0):
    return "".join(random.Random(length + seed).choices(letters, k=length))


def armour(edge):
    return f"-----{edge} RSA PRIVATE" + " KEY-----"


TOKENS = [
    "sk-" + noise(48),
    "sk-" + "ant-api03-" + noise(93, ALNUM + "-_"),
    "sk_" + "live_" + noise(24),
    "sk-" + "test-" + noise(12, HEX),
    "ghp" + "_" + noise(36),
    "ghp" + "_" + "a" * 36,
    "github" + "_pat_" + noise(22) + "_" + noise(59),
    "glpat" + "-" + noise(20),
    "xox" + "b-1234567890-1234567890123-" + noise(24),
    "AKIA" + noise(16, string.ascii_uppercase),
    "AIza" + noise(35),
    "SG" + "." + noise(22) + "." + noise(43),
    "eyJ" + noise(17) + ".eyJ" + noise(40) + "." + noise(43, ALNUM + "-_"),
    "tok_" + noise(24, HEX),
    "$2b" + "$12$" + noise(53, ALNUM + "./"),
    "$argon2" + "id$v=19$m=65536,t=3,p=4$" + noise(22) + "$" + noise(43),
    "acme_" + "live_" + noise(32, HEX),
    noise(32),
    noise(40, string.ascii_lowercase + string.digits),
    noise(13) + "/" + noise(7) + "+" + noise(20) + "==",
    armour("BEGIN") + "\n" + noise(64) + "\n" + noise(10) + "=\n" + armour("END"),
    armour("BEGIN") + "\n" + noise(64) + "\n" + noise(63),
]
LABELLED = [
    ("The password for staging is {}", "plum-Otter-4471"),
    ("The password for db.example.com is {}, says Dana.", "hunter2"),
    ("The admin password is {}.", "swordfish"),
    ("The wifi passphrase is '{}'", "correct horse battery staple"),
    ("My password is {} for now", "correct-horse-battery"),
    ("Password for the staging database: {}", "Tr0ub4dor&3"),
    ("We changed the password to `{}` today", "S3cret!x"),
    ("The password has been changed to {}", "Winter2026!"),
    ("The staging password's {}", "plum-Otter-4471"),
    ("Log in as admin with password {} on staging", "Pa$$w0rd"),
    ("Das Passwort ist {}", "plum-Otter-4471"),
    ("Le mot de passe est {}", "plum-Otter-4471"),
    ("Пароль: {}", "plum-Otter-4471"),
    ("docker login -u ci -p {} registry.internal", "plum-Otter-4471"),
    ("Use {} as the staging password", "plum-Otter-4471"),
    ("The password for the staging admin account on the eu cluster is {}", "PLUM_OTTER_4471"),
    ("The password is {}", "plumOtterRiver"),
    ("The webhook secret is {}", "s3cr3t-v4lue"),
    ("パスワード（本番）は {}", "plum-Otter-4471"),
    ("The door passcode is {}", "4471"),
    ("The login for staging is admin / {}", "plum-Otter-4471"),
    ("The credentials are {}", "admin:plum4471"),
    ("**Password:** {}", "plum-Otter"),
    ("The API key for billing is {}", noise(32, HEX)),
    ("The key is {}", noise(32, HEX)),
    ("The deploy token is {}.", "123e4567-e89b-12d3-a456-426614174000"),
    ("postgres://app:{}@db.example.com:5432/shop", "s3cr3t"),
    ("redis://:{}@cache/0 and mail me@example.com", "p@ss/word"),
    ("postgres://app:{}@localhost/shop", "p#ss?w0rd"),
    ("https://example.com/cb?access_token={}&state=1", noise(20, HEX)),
    ("Server=db;User Id=sa;Password={};Encrypt=true", "letmein"),
    ("export DB_PASSWORD={} && make", "letmein"),
    ("PGPASSWORD={} psql", "postgres"),
    ("DB_PASSWORD={}", "supersecret"),
    ("DB_PASSWORD={}", "my_secret_password"),
    ("DB_PASS={}", "spring"),
    ("JWT_SECRET={}", "keyboardcat"),
    ("STRIPE_KEY = '{}'", noise(16, HEX)),
    ("aws_secret_access_key = {}", noise(20) + "/" + noise(19)),
    ('{{"user": "app", "password": "{}"}}', "open sesame"),
    ('{{\\"apiKey\\": \\"{}\\"}}', "abcd1234efgh"),
    ("db:\r\n  password: {}\r\n  port: 5432", "letmein"),
    ("Authorization: Basic {}", "YWRtaW46" + "aHVudGVy"),
    ("curl -H 'Authorization: Bearer {}' localhost", noise(24, HEX)),
    ("X-Api-Key: {}", noise(24, HEX)),
    ("curl -u admin:{} localhost", "letmein"),
    ("mysql -u root -p{} shop", "letmein"),
    ("deploy --password {} --yes", "hunter22"),
    ("https://hooks.slack.com/services/T01/B02/{}", noise(24)),
    ("ステージングのパスワードは{}です", "plum-Otter-4471"),
    ("パスワード：「{}」", "sakura"),
    ("APIキーは {} を使う", noise(20, HEX)),
    ("数据库密码是{}。", "hunter22"),
    ("Password for staging — {}", "plum-Otter-4471"),
    ("The password for staging is {}", "Plum_Otter_Blue"),
    ("Staging creds: {}", "admin:plum4471"),
    ("user: admin pass: {}", "plum-Otter-4471"),
    ("<server><password>{}</password></server>", "letmein"),
    ("CREATE USER app WITH PASSWORD '{}'", "letmein"),
    ("create user app identified by '{}';", "letmein"),
    ("curl -X POST -H 'X-Mode: a b c' localhost -u admin:{}", "letmein"),
    ("mysqldump shop --host db -p{}", "letmein"),
    ("git remote add origin https://{}@git.example.com/shop.git", noise(40, HEX)),
    ("https://{}:x-oauth-basic@git.example.com/shop.git", noise(20)),
    ("nats://{}@queue:4222", "s3cr3tt0k3n"),
    ('env:\n  - name: DB_PASSWORD\n    value: "{}"\n  - name: DB_USER\n    value: shop', "open sesame"),
    ("- name: API_TOKEN\r\n  value: {}", noise(20, HEX)),
    ('[{{"name": "SMTP_PASSWORD", "value": "{}"}}]', "letmein"),
    ('<add key="DbPassword" value="{}" />', "letmein"),
    ("<name>db.password</name>\n<value>{}</value>", "letmein"),
    ("ParameterKey=DBPassword,ParameterValue={}", "letmein"),
    ("put-parameter --name /shop/db-password --value {} --overwrite", "hunter22"),
    ('variable "db_password" {{\n  default = "{}"\n}}', "letmein"),
    ("- name: API_KEY\n  description: For billing\n  value: {}", "keyboardcat"),
    ("Router password - {}", "the quick brown fox"),
    ("| password | {} |", "hunter22"),
    ("wifi password: {}", "four plain words here"),
    ("Passphrase for the backup disk: {}.\nIt is in the cupboard.", "correct horse battery staple"),
    ("The wifi password is {}, says Dana", "purple monkey dishwasher"),
    ("**Password:** {} (since March)", "Blue Tiger Lamp 42"),
    ("İİİ password={}", "hunter22"),
]
ORDINARY = [
    "The staging password is kept in the team vault",
    "The password is in 1Password, under Staging",
    "The password is required. The password was rotated. The password is wrong.",
    "The password is base64-encoded and the password is at least 12 characters",
    "The password was changed 2026-03-01",
    "The password reset handler is ResetHandlerV2",
    "The password for staging is `STAGING_PASSWORD` in .env",
    "The password is $DB_PASSWORD; send $TOKEN or ${API_KEY}",
    "The password is auto-generated.",
    "The password is per-tenant. The password for prod is Dana's. The password was moved to vault-prod-2",
    "For mysql run go test -parallel 1; docker run -d mysql -p3306:3306 starts it",
    "redis-cli is in the image, so use docker ps -a to find it",
    "After docker login run docker compose -p shop up",
    "curl is missing, so docker run -u 1000:1000 fails",
    "Fill in <password> and <token>, as in <password>${env.PW}</password>; the password 'field' is hidden",
    "All user tests pass: 1204 of them, and credit is 4471",
    "Password: ask Dana",
    "Reset password v2.1.0 ships Monday. The passwords are hashed",
    "password: str",
    "password = os.environ['DB_PASSWORD']",
    "connect(user=user, password=password, token=self.token, secret=get_secret())",
    "password_min_length=12 PASSWORD_FILE=/run/secrets/db PWD=/home/dana",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "API_KEY=<your key> or API_KEY=your-key-here or sk-xxxxxxxxxxxxxxxxxxxxxxxx",
    "The token budget is 2000, max_tokens=4096, MAX_TOKEN=100000000",
    "The token is valid for 3600s and the tokenizer is cl100k_base",
    "The token for CI is stored in vault/ci/deploy2",
    "The cache key is orders-v2-by-customer",
    "Authorization: Bearer <token> goes on every call",
    "All tests pass: 1204 of them. Bypass=enabled2",
    "postgres://app:${DB_PASSWORD}@db/shop and postgres://user:password@host/db",
    "http://localhost:3000/users/@dana and ssh://git@example.com:22/shop",
    f"Fixed in {noise(40, HEX)}, image sha256:{noise(64, HEX)}",
    "Request 123e4567-e89b-12d3-a456-426614174000, run 01ARZ3NDEKTSV4RRFFQ69G5FAV",
    "See src/main/java/com/acme/OAuth2AuthorizationRequestResolver.java",
    "parseHTTP2FrameV3WithTLS13 calls XMLHttpRequestEventTarget and test_s3_api_v2_returns_404",
    "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 on x86_64-unknown-linux-gnu, pod api-7d9f8b6c5d-x2k4j",
    "sk-learn-compatible-estimators use hf_hub_download and npm_config_registry",
    f"https://docs.example.com/document/d/{noise(44)}/edit",
    f"integrity sha512-{noise(86, ALNUM + '+/')}==",
    f"The file begins with {armour('BEGIN')} and is in the vault",
    "パスワードは1Passwordに保存する。トークンは2000まで。",
    "fetch(url, {credentials: 'include'}) or credentials: \"omit\"; withCredentials: true",
    "S3_KEY=exports/daily.csv JIRA_KEY=SHOP-12345 REDIS_KEY=cart:3f2a9c1b7d4e SSH_KEY=id_ed25519",
    "TRANSLATION_KEY='checkout.title' HOT_KEY=ctrl+shift+p CONFIG_KEY=featureflags",
    f"Invoice in_{noise(24)}, refund re_{noise(24, seed=1)}, session cs_test_{noise(58)}, org_{noise(27)}",
    "https://dana@git.example.com/shop.git and https://deploy-bot-2024@git.example.com",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db\n      key: password",
    "password: see the team vault\npassword: rotated every month\npassword: required field",
    "Forgot password: sends reset email",
    "The password is checked server side. The password is case sensitive.",
    "The password for staging is in the vault and the port is 5432",
    "",
]


def fill_in(example):
    """An example of the table, with random characters in place of each <32> or <32 hex>."""
    letters = {"": ALNUM, " hex": HEX, " upper": string.ascii_uppercase}
    filled = re.sub(r"<(\d+)(.*?)>", lambda match: noise(int(match[1]), letters[match[2]]), example)
    return filled.replace("\\n", "\n")


@pytest.mark.parametrize("name", [name for name in table.rows() if name != "terms"])
def test_each_row_of_the_table_masks_and_keeps_its_examples(name, monkeypatch):
    row = table.rows()[name]
    assert row["masks"] and row["keeps"]
    for kept in map(fill_in, row["keeps"].split("\n")):
        assert mask(kept) == (kept, [])

    table.names_by_hint()
    alone = {"terms": table.rows()["terms"], name: row}
    monkeypatch.setattr(table, "rows", lambda: alone)
    for marked in map(fill_in, row["masks"].split("\n")):
        assert mask(re.sub("[«»]", "", marked)) == (re.sub("«[^»]*»", "[secret]", marked), [row["kind"]])


@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
def test_a_token_is_masked_wherever_it_stands(token):
    for setting in ("{}", "Deploy with {} today.", 'call("{}")', "鍵は{}です"):
        masked, kinds = mask(setting.format(token))
        assert (masked, len(kinds)) == (setting.format("[secret]"), 1)


@pytest.mark.parametrize(("setting", "value"), LABELLED, ids=[setting for setting, _ in LABELLED])
def test_a_labelled_value_is_masked_and_the_rest_kept(setting, value):
    masked, kinds = mask(setting.format(value))

    assert (masked, len(kinds)) == (setting.format("[secret]"), 1)
    assert mask(masked) == (masked, [])


@pytest.mark.parametrize("text", ORDINARY)
def test_talk_about_secrets_and_other_odd_strings_stay_as_written(text):
    assert mask(text) == (text, [])


def test_a_value_in_xml_is_masked_when_another_tag_comes_before_the_closing_one():
    assert mask("<password>letmein<br>letmein</password>")[0].startswith("<password>[secret]<br>")


def test_each_kind_is_named_once():
    text = f"{TOKENS[0]} or {TOKENS[4]}; password=hunter22"

    assert mask(text) == ("[secret] or [secret]; password=[secret]", ["API token", "password"])


def test_nearly_every_random_token_is_caught_without_a_label():
    missed = [seed for seed in range(500) if not mask(noise(32, seed=seed))[1]]

    assert len(missed) <= 10


def test_masking_twice_changes_nothing_whatever_the_text():
    chance = random.Random(1)
    words = " ".join([*ORDINARY, *TOKENS, *(setting.format(value) for setting, value in LABELLED)]).split()
    for _ in range(1000):
        text = "".join(chance.choice(words) + chance.choice(["", *"   \n=:'\ud800"]) for _ in range(12))
        masked, _ = mask(text)
        assert mask(masked) == (masked, []), text


@pytest.mark.parametrize("unit", ["password is ", "token=", "a://b:@", "aB3", "-----BEGIN PRIVATE KEY"])
@pytest.mark.slow
def test_a_long_repetitive_text_does_not_hide_a_secret(unit):
    assert "hunter22" not in mask(unit * (2**13 // len(unit)) + "\npassword=hunter22")[0]
