#include <gtest/gtest.h>

#include "os/process/proc.h"
#include "source/masking.h"

namespace truestack {
namespace {

TEST(Secrets, AreMaskedInCommandLines) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"app --password=hunter2 -v", "app --password=*** -v"},
      {"app '--password=a b&c' x", "app --password=*** x"},
      {"app --db-pass hunter2 x", "app --db-pass *** x"},
      {"app --apiKey hunter2", "app --apiKey ***"},
      {"env PGPASSWORD=hunter2 AWS_SECRET_ACCESS_KEY=k app",
       "env PGPASSWORD=*** AWS_SECRET_ACCESS_KEY=*** app"},
      {"app db.password=hunter2", "app db.password=***"},
      {"app postgres://u:hunter2@db/x", "app postgres://u:***@db/x"},
      {"app --broker=redis://:hu/nt@er2@db:6379/0", "app --broker=redis://:***@db:6379/0"},
      {"app https://ghp_0123456789abcdefghij@host/r", "app https://***@host/r"},
      {"app 'https://h/p?access_token=hunter2&page=2'",
       "app 'https://h/p?access_token=***&page=2'"},
      {"app 'host=db password=hunter2 port=5'", "app 'host=db password=*** port=5'"},
      {"app 'Server=db;Pwd=hunter2;Port=5'", "app 'Server=db;Pwd=***;Port=5'"},
      {"app -H 'Authorization: Bearer hunter2'", "app -H 'Authorization: ***'"},
      {R"(app '{"token": "hunter2", "n": 1}')", R"(app '{"token": "***", "n": 1}')"},
      {"app --user bob:hunter2", "app --user bob:***"},
      {"sh -c 'app --token hunter2 x'", "sh -c 'app --token *** x'"},
      {R"x(python -c 'connect(password="hunter2")')x", R"x(python -c 'connect(password="***")')x"},
      {"sh -c 'API_TOKEN=hunter2 app --secret \\\n  hunter2 -n 4'",
       "sh -c 'API_TOKEN=*** app --secret \\\n  *** -n 4'"},
      {"app -H x-api-key:hunter2 --user=bob:hunter2", "app -H x-api-key:*** --user=bob:***"},
      {"env DB_PASSWORD_PROD=a app --password1 b --openai-key c --pass-phrase d",
       "env DB_PASSWORD_PROD=*** app --password1 *** --openai-key *** --pass-phrase ***"},
  };
  for (const auto& [line, masked] : cases) {
    EXPECT_EQ(masked_command(line), masked);
    EXPECT_EQ(masked_command(masked), masked);
  }
}

TEST(Secrets, LookAlikesAreLeftAlone) {
  for (const std::string_view line :
       {"app --max-tokens 100 --tokenizer bpe --sort-key name", "app --password-file /run/secret",
        "app --no-auth serve", "app --token --verbose", "uvicorn app.auth:create_app",
        "app http://localhost:8000/a http://[::1]:80 git@host:repo ssh://git@host/repo",
        "pytest -p no:cacheprovider tests/test_auth.py::test_token -k password",
        "app --skip-auth in.csv --auth -v --eos-token '</s>'",
        "app 'http://localhost:8000/users?email=bob@example.com'",
        "app mongodb://h1:27017,h2:27017 sqlite://:memory:", "gunicorn: worker [shop:app]",
        "python -c 'if token == 3: pass'"}) {
    EXPECT_EQ(masked_command(line), line);
  }
}

TEST(Secrets, AreMaskedInSourceWithoutMovingItsColumns) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"SECRET_KEY = 'hunter2'", "SECRET_KEY = '*******'"},
      {R"(connect(user="bob", password="hunter2"))", R"(connect(user="bob", password="*******"))"},
      {R"(api_key: str = b"hunter2")", R"(api_key: str = b"*******")"},
      {R"(config["token"] = "hunter2")", R"(config["token"] = "*******")"},
      {R"({"PASSWORD": "hunter2"})", R"({"PASSWORD": "*******"})"},
      {R"(getenv("DB_PASSWORD", "hunter2"))", R"(getenv("DB_PASSWORD", "*******"))"},
      {R"(connect("UID=bob;PWD=hunter2;A=1"))", R"(connect("UID=bob;PWD=*******;A=1"))"},
      {R"(run(["db", "--password", "hunter2"]))", R"(run(["db", "--password", "*******"]))"},
      {R"(run("db --password hunter2 -v"))", R"(run("db --password ******* -v"))"},
      {R"(password: Optional[str] = "hunter2")", R"(password: Optional[str] = "*******")"},
      {R"(token = SecretStr("hunter2"))", R"(token = SecretStr("*******"))"},
      {R"(password = get("WORD") or "hunter2")", R"(password = get("WORD") or "*******")"},
      {R"(get(url, auth=("robert", "hunter2")))", R"(get(url, auth=("robert", "*******")))"},
      {R"(if password == "hunter2":)", R"(if password == "*******":)"},
      {R"(URL = "amqp://u:hunter2@mq//")", R"(URL = "amqp://u:*******@mq//")"},
  };
  for (const auto& [line, masked] : cases) EXPECT_EQ(mask_source_line(line), masked);
  for (const std::string line :
       {R"(token = data["token"])", "connect(password=password)", "if token == 'while':",
        "token = ')'", "rows.sort(key='name')", R"(f"postgres://{user}:{password}@{host}")",
        "def login(password: str, token=None):", "except KeyError: pass",
        R"(pw = input("Password: ").strip())", R"(print("token:", token, "for", user))",
        R"(base + "?token=" + quote(token) + "&page=2")",
        R"(raise Error("bad token: expected a name"))", R"({"Authorization": "Bearer " + token})",
        R"({"Authorization": f"Bearer {token}"})", R"(load(unk_token="[UNK]"))"}) {
    EXPECT_EQ(mask_source_line(line), line);
  }
}

}  // namespace
}  // namespace truestack
