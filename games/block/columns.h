// Borrowed output arrays, found by the names that open_spiel_vec/_core/fields.py gives them.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/compiler.h"

namespace osv {

struct Columns {
  struct Column {
    std::string_view name;
    void* data;
    size_t row_bytes;
  };

  // The array with `per_row` values for each env.
  template <class T>
  [[OSV_NOINLINE]] T* Get(std::string_view name, size_t per_row = 1) const {
    for (const Column& column : all) {
      if (column.name == name && column.row_bytes == per_row * sizeof(T)) {
        return static_cast<T*>(column.data);
      }
    }
    throw std::invalid_argument("no output array fits the field " + std::string(name));
  }

  std::vector<Column> all;
};

}  // namespace osv
