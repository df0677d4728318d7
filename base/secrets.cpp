#include "base/secrets.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/os/child_process.h"

namespace lockstep {
namespace {

constexpr std::string_view hidden = "<hidden>";
constexpr size_t none = std::string::npos;

bool is_name_character(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
}

/// "--hfToken2" is "_hf_token_": in lower case, with one mark before and after each word.
std::string marked_words(std::string_view name) {
  std::string words = "_";
  unsigned char before = 0;
  for (const unsigned char c : name) {
    const bool is_letter = std::isalpha(c) != 0;
    if ((!is_letter || (std::isupper(c) != 0 && std::islower(before) != 0)) && words.back() != '_')
      words += '_';
    if (is_letter) words += static_cast<char>(std::tolower(c));
    before = c;
  }
  return words.back() == '_' ? words : words + '_';
}

enum class Secrecy : uint8_t {
  open,           ///< As "--tokenizer" and "--author".
  unless_number,  ///< As "--max-tokens" and "--key-frames", but also "--ssh-key-data".
  secret,
};

Secrecy secrecy_of(std::string_view name) {
  constexpr std::array anywhere{"secret",     "passw",       "passphrase",   "passcode", "_pass_",
                                "_pwd_",      "_pw_",        "credential",   "_cred_",   "_creds_",
                                "token_",     "api_token",   "access_token", "apikey",   "_api_key",
                                "access_key", "private_key", "_auth_",       "_oauth_",  "authoriz",
                                "authoris",   "authentic",   "bearer",       "_jwt_",    "cookie"};
  constexpr std::array at_end{"key_", "keys_", "_pat_", "_sig_", "_signature_"};
  const std::string words = marked_words(name);
  const auto has = [&](const char* part) { return words.find(part) != none; };
  if (std::ranges::any_of(anywhere, has) ||
      std::ranges::any_of(at_end, [&](const char* part) { return words.ends_with(part); }))
    return Secrecy::secret;
  return has("tokens_") || std::ranges::any_of(at_end, has) ? Secrecy::unless_number : Secrecy::open;
}

bool is_secret_name(std::string_view name) {
  return std::ranges::all_of(name, is_name_character) && secrecy_of(name) != Secrecy::open;
}

/// Whether a secret name has a value that is a count after all.
bool is_count(std::string_view name, std::string_view value) {
  constexpr size_t most_digits = 7;
  return secrecy_of(name) == Secrecy::unless_number && value.size() <= most_digits &&
         value.find_first_not_of("0123456789") == none;
}

bool is_secret_option(std::string_view word) {
  return word.starts_with('-') && is_secret_name(word);
}

/// What is left of a word of the shell's, from some place in it.
struct RestOfWord {
  size_t end = 0;
  std::string closing;  ///< Of the quote that is open at that place.
};

RestOfWord rest_of_word(std::string_view script, size_t from) {
  RestOfWord rest{script.size()};
  char closing = 0;
  for (size_t at = 0; at < script.size(); ++at) {
    const char c = script[at];
    if (at == from && closing != 0) rest.closing = closing;
    if (c == '\\' && closing != '\'') {
      ++at;
    } else if (closing != 0) {
      if (c == closing) closing = 0;
    } else if (c == '\'' || c == '"' || c == '`') {
      closing = c;
    } else if (script.substr(at).starts_with("$(")) {
      closing = ')';
    } else if (at >= from && std::string_view(" \t\n;&|").find(c) != none) {
      rest.end = at;
      break;
    }
  }
  return rest;
}

/// Where the value starts that follows a name, as in `NAME=X`, `"name": X` or, if it is a word of its own,
/// `name X`.
size_t start_of_value(std::string_view text, size_t name_end, bool is_word) {
  const size_t next = text.find_first_not_of("\"'] \t", name_end);
  if (next == none) return none;
  if (text[next] == '=' || text[next] == ':') return text.find_first_not_of(" \t", next + 1);
  const size_t gap = text.find_first_not_of("\"'", name_end);
  const size_t value = text.find_first_not_of(", \t\n\\", gap);
  return is_word && value != gap && value != none && !text.substr(value).starts_with("--") ? value : none;
}

/// Only a script says where a value ends. In any other word it may run to the end. The last name comes first,
/// since it may also be taken for the value of the one before.
void hide_named_values(std::string& text, bool is_script) {
  for (size_t start = text.size(); start > 0;) {
    const size_t name_end = start;
    while (start > 0 && is_name_character(text[start - 1])) --start;
    const std::string name = text.substr(start, name_end - start);
    if (name.empty()) --start;
    if (name.empty() || !is_secret_name(name)) continue;
    const bool is_word =
        name[0] == '-' || start == 0 || std::string_view(" \t\n\"'").find(text[start - 1]) != none;
    const size_t at = start_of_value(text, name_end, is_word);
    if (at == none) continue;
    const auto [end, closing] = is_script ? rest_of_word(text, at) : RestOfWord{text.size()};
    const std::string_view value = std::string_view(text).substr(at, end - at);
    // In `-auth -token X` the first has no value.
    if (is_count(name, value) || (is_secret_option(value) && end != text.size())) continue;
    text.replace(at, end - at, std::string(hidden) + closing);
  }
}

/// A user with no password is most likely a token.
void hide_url_passwords(std::string& text) {
  for (size_t at = text.find("://"); at != none; at = text.find("://", at)) {
    at += 3;
    const size_t end = std::min(text.find_first_of(" \t\n", at), text.find("://", at));
    const std::string_view url = std::string_view(text).substr(at, end - at);
    const size_t host = url.rfind('@');
    const size_t mark = url.find_first_of(":/@");
    if (host == none || url[mark] == '/') continue;
    const size_t start = url[mark] == ':' ? mark + 1 : 0;
    text.replace(at + start, host - start, hidden);
  }
}

/// The longest first, since one may hold another. A short value, or a path, would be found by chance.
std::vector<std::string> secrets_of_environment() {
  constexpr size_t shortest = 8;
  std::vector<std::string> values;
  for (const std::string& variable : current_environment()) {
    const size_t equals = variable.find('=');
    if (equals == none || secrecy_of(std::string_view(variable).substr(0, equals)) == Secrecy::open) continue;
    std::string value = variable.substr(equals + 1);
    if (value.size() >= shortest && !value.starts_with('/')) values.push_back(std::move(value));
  }
  std::ranges::sort(values, std::greater(), &std::string::size);
  return values;
}

/// As `-c` and `-lc` are for a shell.
bool announces_script(std::string_view word) {
  return word.size() <= 5 && word.starts_with('-') && !word.starts_with("--") && word.ends_with('c');
}

}  // namespace

std::vector<std::string> without_secrets(std::vector<std::string> words) {
  const std::vector<std::string> values = secrets_of_environment();
  std::string before;
  for (std::string& word : words) {
    const std::string previous = std::exchange(before, word);
    if (is_secret_name(previous) && !word.starts_with("--") && !is_count(previous, word)) word = hidden;
    for (const std::string& value : values) {
      for (size_t at = word.find(value); at != none; at = word.find(value, at + hidden.size()))
        word.replace(at, value.size(), hidden);
    }
    hide_url_passwords(word);
    hide_named_values(word, announces_script(previous));
  }
  return words;
}

}  // namespace lockstep
