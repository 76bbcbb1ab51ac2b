#include "base/secrets.h"

#include <gtest/gtest.h>

#include "os/proc.h"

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
      {"app 'https://h/p?access_token=hunter2&page=2'", "app 'https://h/p?access_token=***&page=2'"},
      {"app 'host=db password=hunter2 port=5'", "app 'host=db password=*** port=5'"},
      {"app 'Server=db;Pwd=hunter2;Port=5'", "app 'Server=db;Pwd=***;Port=5'"},
      {"app -H 'Authorization: Bearer hunter2'", "app -H 'Authorization: ***'"},
      {R"(app '{"token": "hunter2", "n": 1}')", R"(app '{"token": "***", "n": 1}')"},
      {"app --user bob:hunter2", "app --user bob:***"},
      {"sh -c 'app --token hunter2 x'", "sh -c 'app --token *** x'"},
      {R"x(python -c 'connect(password="hunter2")')x", R"x(python -c 'connect(password="***")')x"},
      {"app postgres://u:hunt", "app postgres://u:***"},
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
        "gunicorn: worker [shop:app]", "python -c 'if token == 3: pass'"}) {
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
      {R"(URL = "amqp://u:hunter2@mq//")", R"(URL = "amqp://u:*******@mq//")"},
  };
  for (const auto& [line, masked] : cases) EXPECT_EQ(mask_source_line(line), masked);
  for (const std::string line :
       {R"(token = data["token"])", "connect(password=password)", "if token == 'while':",
        "token = ')'", "rows.sort(key='name')", R"(f"postgres://{user}:{password}@{host}")",
        "def login(password: str, token=None):", "except KeyError: pass"}) {
    EXPECT_EQ(mask_source_line(line), line);
  }
}

}  // namespace
}  // namespace truestack
