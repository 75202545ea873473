// The panel of a blocked elimination: one group holds a few columns of all the rows in its registers. The taller the
// matrix, the more rows a thread takes, and the fewer columns.
#include "pivoting.hpp"

namespace fdet {
namespace {

constexpr int panel_threads = 512, tallest = FDET_MAX_ORDER / panel_threads;

constexpr int columns_for(int64_t scalar_bytes, int rows_to_a_thread) {
  const int columns = (scalar_bytes > 8 ? 16 : 32) / rows_to_a_thread;
  return columns < 1 ? 1 : columns;
}

constexpr int next_height(int rows_to_a_thread) { return rows_to_a_thread < 16 ? 2 * rows_to_a_thread : tallest; }

struct Steps {
  fdet_blocked blocked;
  int first, count, offset;
};

template <class T, int Rows> struct Tall {
  static constexpr int threads = panel_threads, registers = 128, columns = columns_for(sizeof(T), Rows);
  using Held = Panel<T, Rows, columns>;

  struct Shared {
    Step<T, columns> steps[columns];
    Bid<typename Held::Bits> board[threads / 16];
  };

  static FDET_DEVICE void load_row(const T *from, int count, T (&row)[columns]) {
    constexpr int size = Packet<T>::size;
    FDET_UNROLL
    for (int c = 0; c < columns; c += columns < size ? 1 : size) {
      if constexpr (columns < size) {
        row[c] = c < count ? from[c] : T{};
      } else {
        const Packet<T> packet = c < count ? *reinterpret_cast<const Packet<T> *>(from + c) : Packet<T>{};
        FDET_UNROLL
        for (int e = 0; e < size; e++) row[c + e] = packet.item[e];
      }
    }
  }

  static FDET_DEVICE void run(const Group &group, const Steps &steps) {
    const fdet_blocked &blocked = steps.blocked;
    const int rows = static_cast<int>(blocked.work.rows), first = steps.first, count = steps.count;
    const int64_t item = group.index(), leading = blocked.work.row_stride;
    const bool jordan = blocked.job.goal == FDET_GOAL_INVERSE;
    T *const work = static_cast<T *>(blocked.work.data) + item * blocked.work.stride + first;
    int32_t *const positions = blocked.positions + item * rows;
    Shared &shared = *static_cast<Shared *>(group.scratch());

    Held panel;
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      const int i = r * group.threads() + group.thread();
      panel.position[r] = i >= rows ? -1 : first == 0 ? i : positions[i];
      load_row(work + i * leading, i < rows ? count : 0, panel.value[r]);
    }
    panel.template eliminate<false>(GroupCrew<typename Held::Bits>(group, shared.board), shared.steps, first, count,
                                    jordan);

    const Matrix<T> multipliers(blocked.multipliers, item);
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      const int i = r * group.threads() + group.thread(), position = panel.position[r];
      if (i >= rows) continue;
      positions[i] = position;
      if (position >= first && position < first + count) blocked.rows[item * rows + position] = i;
      FDET_UNROLL
      for (int c = 0; c < columns; c++) {
        if (c >= count) break;
        multipliers.set(i, steps.offset + c, choose(takes_part(position, first + c, jordan), panel.value[r][c], T{}));
        if (blocked.job.goal == FDET_GOAL_FACTORS && position >= first) work[i * leading + c] = panel.value[r][c];
      }
    }
    if (const int c = group.thread(); c < count) {
      static_cast<T *>(blocked.pivots)[item * rows + first + c] = shared.steps[c].row[c];
      blocked.swaps[item * rows + first + c] = shared.steps[c].swap;
    }
    if (first == 0 && group.thread() == 0) blocked.overflowed[item] = 0;
    if (!jordan) return;

    group.barrier();
    const int c = group.thread() % columns;
    if (c >= count) return;
    const int pivot_row = blocked.rows[item * rows + first + c];
    for (int i = group.thread() / columns; i < rows; i += group.threads() / columns)
      work[i * leading + c] = make<T>(i == pivot_row);
  }
};

template <class T, int Rows = 1> fdet_status launch_tall(fdet_port *port, const Steps &steps) {
  const int64_t rows = steps.blocked.work.rows;
  if constexpr (Rows < tallest) {
    if (rows > int64_t{Rows} * panel_threads) return launch_tall<T, next_height(Rows)>(port, steps);
  }
  using Kernel = Tall<T, Rows>;
  const auto threads = static_cast<int>(fdet_round_up(pieces(rows, Rows), fdet_max(port::widest, 32)));
  return port::launch<Kernel>(port, steps.blocked.job.count, threads, sizeof(typename Kernel::Shared), steps);
}

} // namespace
} // namespace fdet

int32_t fdet_panel_columns(fdet_type type, int64_t rows) {
  int height = 1;
  while (rows > int64_t{height} * fdet::panel_threads) height = fdet::next_height(height);
  return fdet::columns_for(fdet_scalar_bytes(type), height);
}

fdet_status fdet_launch_panel(fdet_port *port, const fdet_blocked *blocked, int32_t first, int32_t count,
                              int32_t offset) {
  using namespace fdet;
  const Steps steps{*blocked, first, count, offset};
  return by_type(port, blocked->job.type,
                 [&](auto tag) { return launch_tall<typename decltype(tag)::Type>(port, steps); });
}
