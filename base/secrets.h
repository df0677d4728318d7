#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// A command's words, or NAME=VALUE variables, with `<hidden>` in the place of:
/// - a value whose name says that it is a secret, at any place in a word, as in a script after `sh -c`;
/// - the password in a URL;
/// - the value of any such variable of this process, as a shell would have put it there.
std::vector<std::string> without_secrets(std::vector<std::string> words);

}  // namespace lockstep
