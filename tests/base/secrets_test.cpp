#include "base/secrets.h"

#include "base/joined.h"
#include "base/os/child_process.h"
#include "tests/support/catch.h"

using namespace lockstep;

namespace {

std::string shown(const std::vector<std::string>& words) {
  const std::vector<std::string> once = without_secrets(words);
  CHECK(without_secrets(once) == once);
  return joined(once, " ");
}

}  // namespace

TEST_CASE("a value goes if its name says that it is a secret") {
  for (const std::string name :
       {"--token", "--hf_token", "--api-key", "-password", "--clientSecret", "--auth", "--key2",
        "--access-tokens", "--authentication", "--cred", "--wandb_key_prod", "--db-pass-prod",
        "--ssh_key_data", "CUDA_API_TOKENS", "password"}) {
    CHECK(shown({"app", name + "=a b", "--size=3"}) == "app " + name + "=<hidden> --size=3");
    CHECK(shown({"app", name, "-a b", "3"}) == "app " + name + " <hidden> 3");
  }
  CHECK(shown({"env", "AWS_SECRET_ACCESS_KEY=a", "DB_PASS=b", "N=3", "app"}) ==
        "env AWS_SECRET_ACCESS_KEY=<hidden> DB_PASS=<hidden> N=3 app");
  CHECK(shown({"--no-auth", "--token", "a"}) == "--no-auth --token <hidden>");
  CHECK(shown({"--env=HF_TOKEN=a", "CUDA_FLAGS=-x --token a"}) ==
        "--env=HF_TOKEN=<hidden> CUDA_FLAGS=-x --token <hidden>");
  CHECK(shown({"-H", "Authorization: Bearer a"}) == "-H Authorization: <hidden>");
  CHECK(shown({R"({"size": 3, "apiKey": "a"})"}) == R"({"size": 3, "apiKey": <hidden>)");
}

TEST_CASE("a number stays only if its name may be that of a count") {
  const std::string counts = "app --max-tokens 128 --max_new_tokens=20 --key-frames 3";
  CHECK(shown({"-c", counts}) == "-c " + counts);
  CHECK(shown({"--max_new_tokens=20", "--tokens=12345678", "--key-prod", "1a", "--db-pass-prod=1234"}) ==
        "--max_new_tokens=20 --tokens=<hidden> --key-prod <hidden> --db-pass-prod=<hidden>");
}

TEST_CASE("a script keeps all but its secrets") {
  const auto script = [](const std::string& text) { return shown({"-c", text}).substr(3); };
  CHECK(script("TOKEN=a exec app --size 3") == "TOKEN=<hidden> exec app --size 3");
  CHECK(script(R"(app --token 'a b' --password="c\" d" --key e\ f;ls)") ==
        "app --token <hidden> --password=<hidden> --key <hidden>;ls");
  CHECK(script(R"(app "--token=a b" '--key' 'c d' 3)") == R"(app "--token=<hidden>" '--key' <hidden> 3)");
  CHECK(script("TOKEN=$(echo a) app --secret \\\n b") == "TOKEN=<hidden> app --secret \\\n <hidden>");
  CHECK(script("app -auth -token a 3") == "app -auth -token <hidden> 3");
  CHECK(script("app --set db.password a 3") == "app --set db.password <hidden> 3");
  CHECK(script("app auth password a 3") == "app auth <hidden> <hidden> 3");
  CHECK(script("TOKEN=my_secret app") == "TOKEN=<hidden> app");
  CHECK(script("app --token 'a b") == "app --token <hidden>");
}

TEST_CASE("a URL loses its password") {
  CHECK(shown({"--db=postgres://me:a@b/c@host/db"}) == "--db=postgres://me:<hidden>@host/db");
  CHECK(shown({"https://a@host/x", "https://host/x?n=3&sig=a"}) ==
        "https://<hidden>@host/x https://host/x?n=3&sig=<hidden>");
}

TEST_CASE("a secret of the environment goes wherever a shell has put it") {
  set_environment_variable("SOME_TOKEN", "0a1b2c3d4e");
  CHECK(shown({"app", "0a1b2c3d4e", "-t0a1b2c3d4e"}) == "app <hidden> -t<hidden>");
}

TEST_CASE("other words stay") {
  const std::vector<std::string> words{"app",
                                       "--max-tokens",
                                       "9",
                                       "--tokenizer=bpe",
                                       "--key-frames",
                                       "3",
                                       "--passes=2",
                                       "--author",
                                       "me",
                                       "data/token",
                                       "file",
                                       "",
                                       "https://host/a@b",
                                       "CUDA_VISIBLE_DEVICES=0",
                                       "--token"};
  CHECK(without_secrets(words) == words);
}
