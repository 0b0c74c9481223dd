#include "kernels/kernel.h"

#include <sstream>

namespace osv {

double Parameters::at(std::string_view name) const {
  return std::get<double>(values.at(std::string(name)));
}

const std::string& Parameters::text(std::string_view name) const {
  return std::get<std::string>(values.at(std::string(name)));
}

std::optional<std::vector<double>> Parameters::numbers(std::string_view name) const {
  std::string list = text(name);
  std::ranges::replace_if(list, [](char c) { return c == '[' || c == ';' || c == ']'; }, ' ');
  std::istringstream words(list);
  words.imbue(std::locale::classic());
  std::vector<double> found;
  while (words >> std::ws, !words.eof()) {
    if (!(words >> found.emplace_back())) return std::nullopt;
  }
  return found;
}

std::map<std::string, MakeKernel>& Kernels() {
  static std::map<std::string, MakeKernel> kernels;
  return kernels;
}

void AddKernel(const char* game, MakeKernel make) { Kernels()[game] = make; }

}  // namespace osv
