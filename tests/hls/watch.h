// Watches the pipelined loops of a run for what would keep Vitis from II = 1. pipelining.py puts
// these calls into the emitted code.
//
// Each operator returns, in place of its result, a token that says in which iteration and at which
// stage that result is ready. No control depends on data, so the run is otherwise the same.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <map>
#include <set>
#include <type_traits>
#include <vector>

namespace watch {

const void* running_process();

constexpr int PORTS = 2;
constexpr int THROUGH_A_RAM = 2;

inline void fault(const char* subject, const char* what) {
  static std::map<std::pair<const char*, const char*>, bool> told;
  if (!told[{subject, what}]) std::printf("fault %s: %s\n", subject, what);
  told[{subject, what}] = true;
}

struct Loop {
  const char* site = nullptr;
  bool is_running = false;
  int depth = 0;
  int64_t iteration = 0, first_iteration = 0;
};

inline Loop& loop() {
  static std::map<const void*, Loop> loops;
  static Loop* latest = &loops[nullptr];
  static const void* of = nullptr;
  if (of != running_process()) latest = &loops[of = running_process()];
  return *latest;
}

// The bits that a T takes in a memory. Where they are not known, its padding counts too.
template <class T, class = void>
constexpr size_t BITS = 8 * sizeof(T);
template <class T>
constexpr size_t BITS<T, std::void_t<decltype(T::WIDTH)>> = T::WIDTH;
template <class T, size_t COUNT>
constexpr size_t BITS<T[COUNT], void> = COUNT * BITS<T>;
template <class T>
constexpr size_t BITS<T, std::void_t<decltype(T::data), decltype(T::ends_early)>> =
    BITS<decltype(T::data)> + BITS<decltype(T::last_row)> + BITS<decltype(T::last_col)> + 1;

template <class T>
constexpr size_t BITS<T, std::void_t<decltype(T::asked)>> =
    65 + 2 * BITS<decltype(T::end)> + BITS<decltype(T::last_row)> + BITS<decltype(T::last_col)>;
template <class T>
constexpr size_t BITS<T, std::void_t<decltype(T::beat)>> =
    BITS<decltype(T::beat)> + BITS<decltype(T::slot)> + 1;

// A task that starts again makes its memories again, in the same places.
template <class T>
void holds(const void* memory, const char* name, size_t count) {
  static std::set<const void*> known;
  if (loop().is_running || !known.insert(memory).second) return;
  std::printf("holds %zu %s\n", count * BITS<T>, name ? name : "starts");
}

struct Iteration {
  Iteration(const char* site, int depth) {
    Loop& now = loop();
    // Another loop starts once the last has drained.
    if (now.site != site) now.first_iteration = now.iteration += 1 << 20;
    now.site = site, now.depth = depth, now.is_running = true;
    ++now.iteration;
  }
  ~Iteration() { loop().is_running = false; }
};

struct Result {
  const Loop* owner;
  int64_t iteration;
  int stage;
  bool is_carried;
};

constexpr uint32_t MARK = 0x7FA0;  // the upper half of a NaN that no arithmetic gives
inline Result results[1 << 16];

inline uint32_t token(int stage, bool is_carried) {
  static uint16_t serial;
  results[++serial] = {&loop(), loop().iteration, stage, is_carried};
  return MARK << 16 | serial;
}

// The result behind a token of this process, with its stage in the present iteration.
inline bool find(uint32_t bits, Result& found) {
  found = results[bits & 0xFFFF];
  if (bits >> 16 != MARK || found.owner != &loop()) return false;
  found.is_carried |= found.iteration != loop().iteration;
  found.stage = std::max<int64_t>(found.stage - (loop().iteration - found.iteration), 0);
  return true;
}

inline uint32_t operate(const char* name, int latency, std::initializer_list<uint32_t> operands) {
  int stages[2] = {};
  Result operand;
  for (const uint32_t bits : operands) {
    if (!find(bits, operand)) continue;
    stages[operand.is_carried] = std::max(stages[operand.is_carried], operand.stage);
  }
  if (stages[true] > stages[false]) fault(name, "waits for an earlier iteration");
  return token(stages[false] + latency, false);
}

// What goes into a stream must be ready within the loop's depth, and is plain data from then on.
template <class T>
T sent(T value) {
  uint32_t words[(sizeof(T) + 3) / 4] = {};
  std::memcpy(words, &value, sizeof(T));
  for (uint32_t& bits : words) {
    Result result;
    if (!find(bits, result)) continue;
    if (result.stage > loop().depth) fault(loop().site, "is deeper than it tells the clock");
    bits &= 0xFFFF;
  }
  std::memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

template <class T, int ROWS, int COLS = 1>
class Array {
  struct Element {
    Array& array;
    int64_t row, col;
    operator T() const { return array.read(row, col); }
    T operator=(const T& value) { return array.write(row, col, value), value; }
  };

 public:
  Array(const char* name) : name(name), cells(ROWS * COLS) { holds<T>(this, name, ROWS * COLS); }

  void partition(int factor, int dimension) { (dimension == 1 ? row_banks : col_banks) = factor; }
  void one_port_each_way() { most_each_way = 1; }
  void promise_distance(int iterations) { distance = iterations; }
  void promise_apart() { is_apart = true; }

  struct Row : Element {
    using Element::operator=;
    Element operator[](int64_t col) const { return {this->array, this->row, col}; }
  };

  Row operator[](int64_t row) const { return {{const_cast<Array&>(*this), row, 0}}; }

 private:
  struct Cell {
    T value;
    int64_t read_in = -1, written_in = -1;
    int stage = -1;
  };

  struct Bank {
    int64_t iteration = -1;
    int uses[2] = {};
  };

  const char* name;
  std::vector<Cell> cells;
  std::vector<Bank> banks;
  int row_banks = 1, col_banks = 1, most_each_way = PORTS;
  int distance = 1;  // what Vitis assumes unless it is told
  bool is_apart = false;

  Cell& use(int64_t row, int64_t col, bool writes) {
    Cell& cell = cells.at(row * COLS + col);
    const Loop& now = loop();
    if (!now.is_running || (!writes && cell.read_in == now.iteration)) return cell;
    banks.resize(row_banks * col_banks);
    Bank& bank = banks[row % row_banks * col_banks + col % col_banks];
    if (bank.iteration != now.iteration) bank = {now.iteration, {}};
    if (++bank.uses[writes] > most_each_way || bank.uses[0] + bank.uses[1] > PORTS) {
      fault(name, "has more accesses to a bank than ports");
    }
    if ((writes ? cell.read_in : cell.written_in) == now.iteration) {
      if (is_apart) fault(name, "breaks its dependence pragma");
      if (writes && distance < THROUGH_A_RAM) fault(name, "is updated with no dependence pragma");
    }
    (writes ? cell.written_in : cell.read_in) = now.iteration;
    return cell;
  }

  T read(int64_t row, int64_t col) {
    const Cell& cell = use(row, col, false);
    const Loop& now = loop();
    if (!now.is_running || cell.written_in < now.first_iteration) return cell.value;
    const bool is_carried = cell.written_in != now.iteration;
    if (is_carried && now.iteration - cell.written_in < distance) {
      fault(name, "breaks its dependence pragma");
    }
    if constexpr (std::is_same_v<T, uint32_t>) {
      if (cell.stage >= 0) return token(cell.stage + THROUGH_A_RAM - is_carried * distance, is_carried);
    }
    return cell.value;
  }

  void write(int64_t row, int64_t col, const T& value) {
    Cell& cell = use(row, col, true);
    cell.value = value, cell.stage = -1;
    if constexpr (std::is_same_v<T, uint32_t>) {
      Result result;
      if (find(value, result)) cell.value = 0, cell.stage = result.stage;
    }
  }
};

}  // namespace watch
