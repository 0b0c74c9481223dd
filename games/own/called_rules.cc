#include "own/called_rules.h"

#include "block/loop.h"

namespace osv {

std::shared_ptr<Block> MakeCalledBlock(const Setup& setup, CalledRules::Config config) {
  if (config.draws) return std::make_shared<Loop<RedealtRules>>(setup, std::move(config));
  return std::make_shared<Loop<CalledRules>>(setup, std::move(config));
}

}  // namespace osv
