// The steps of one block of columns, within those columns. A *panel* is a few columns of all the rows, which one group
// holds in its registers: the taller the matrix, the more rows a thread takes, and the fewer columns.
//
// A block's panels are a relay. Each follows the steps of the earlier ones as their groups publish them, and then takes
// its own. Groups draw panels in order, so they wait only for groups that are running.
#include "gpu/lu/pivoting.hpp"
#include "gpu/primitives/copies.hpp"

#include <algorithm>

namespace fdet {
namespace {

constexpr int panel_threads = 384, tallest = (FDET_MAX_ORDER / panel_threads / 4 + 1) * 4;

// The fewest rows to a thread, so that reading the pivot row costs less than using it.
constexpr int shortest(int64_t scalar_bytes) { return scalar_bytes > 8 ? 2 : 4; }

// The values take 128 registers, or half of that where the rows are so many that they need registers of their own.
constexpr int columns_for(int64_t scalar_bytes, int rows_to_a_thread) {
  const int values = scalar_bytes > 8 ? 32 : scalar_bytes > 4 || rows_to_a_thread <= 4 ? 64 : 128;
  return std::max(values / (rows_to_a_thread > 4 ? 2 : 1) / rows_to_a_thread, 1);
}

constexpr int next_height(int rows_to_a_thread) { return rows_to_a_thread < 16 ? 2 * rows_to_a_thread : tallest; }

int rows_to_a_thread(fdet_type type, int64_t rows) {
  int each = shortest(fdet_scalar_bytes(type));
  while (rows > int64_t{each} * panel_threads) each = next_height(each);
  return each;
}

int threads_for(fdet_type type, int64_t rows) {
  return static_cast<int>(fdet_round_up(pieces(rows, rows_to_a_thread(type, rows)), fdet_max(port::widest, 32)));
}

struct Relay {
  fdet_blocked blocked;
  int first, last, origin; // the others count from the origin
  int32_t *tickets;
};

// The steps are a loop, since code that runs only once waits for its own instructions. So each step shifts the columns
// one to the left, and every few steps a loop over fewer columns takes over.
template <class T, int Rows> class Tall {
  static constexpr int columns = columns_for(sizeof(T), Rows), stage = columns > 8 ? 8 : columns;
  using Crew = GroupCrew<panel_threads>;

  // A thread's rows come in runs, whose multipliers are one access.
  static constexpr int run_rows = std::min(Rows, Packet<T>::size), runs = Rows / run_rows;
  struct alignas(run_rows * sizeof(T)) Run {
    T item[run_rows];
  };

  // The steps whose multipliers are on their way to scratch memory, of which every device has this much to spare.
  static constexpr int room = (48 << 10) / (panel_threads * Rows * sizeof(T)), ahead = std::clamp(room, 1, 4);
  static constexpr bool streams = room > 0;

public:
  static constexpr int threads = panel_threads, registers = 168;

  struct Shared {
    Step<T, columns> step;
    alignas(16) T pivot_rows[2][columns];
    T pivots[columns];
    Run arriving[ahead][streams ? runs : 1][threads];
    typename Crew::Board board;
    int swaps[columns], rows[FDET_WIDEST_BLOCK + 1], ticket, published;
  };

  static FDET_DEVICE void run(const Group &group, const Relay &relay) {
    Shared &shared = *static_cast<Shared *>(group.scratch());
    const int items = static_cast<int>(relay.blocked.job.count);
    FDET_NO_UNROLL
    for (;;) {
      if (group.thread() == 0) shared.ticket = port::take_ticket(relay.tickets);
      group.barrier();
      const int first = relay.first + shared.ticket / items * columns;
      if (first >= relay.last) return;
      Tall(group, relay, shared.ticket % items, first).eliminate();
    }
  }

private:
  FDET_DEVICE Tall(const Group &whole, const Relay &given, int index, int start)
      : group(whole), relay(given), blocked(given.blocked), shared(*static_cast<Shared *>(whole.scratch())),
        item(index), first(start), count(lesser(columns, given.last - start)),
        rows(static_cast<int>(blocked.work.rows)),
        top(whole.thread() / width * width * Rows + whole.thread() % width * run_rows) {}

  FDET_DEVICE int row(int r) const { return top + r / run_rows * run_rows * width + r % run_rows; }

  // This matrix's part of an array by step or by row.
  template <class Item> FDET_DEVICE Item *own(Item *array) const { return array + item * blocked.job.a.rows; }

  FDET_DEVICE T *work(int i) const {
    return static_cast<T *>(blocked.work.data) + item * blocked.work.stride + i * blocked.work.row_stride + first;
  }

  // The thread's runs are `width` apart from here.
  FDET_DEVICE Run *multipliers(int k) const {
    const fdet_batch &all = blocked.multipliers;
    return reinterpret_cast<Run *>(static_cast<T *>(all.data) + item * all.stride +
                                   (k - relay.first) * all.column_stride + top);
  }

  FDET_DEVICE void eliminate() {
    load();
    catch_up();
    // A determinant goes as an inverse does: what becomes of its finished rows does not matter. The step is quicker
    // for knowing its goal, unless it waits for spills anyway.
    const bool factors = blocked.job.goal == FDET_GOAL_FACTORS;
    if constexpr (Rows == tallest)
      take_steps(factors ? FDET_GOAL_FACTORS : FDET_GOAL_INVERSE);
    else if (factors)
      take_steps(FDET_GOAL_FACTORS);
    else
      take_steps(FDET_GOAL_INVERSE);
    if (factors) store_lower_factor();
  }

  // Rows and columns past the panel's end hold copies of others, and never reach a result.
  FDET_DEVICE void load() {
    constexpr int size = columns < Packet<T>::size ? 1 : Packet<T>::size;
    using Piece = std::conditional_t<size == 1, T, Packet<T>>;
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      const T *const from = work(lesser(row(r), rows - 1));
      FDET_UNROLL
      for (int c = 0; c < columns; c += size) {
        const Piece piece = *reinterpret_cast<const Piece *>(from + (c < count ? c : 0));
        FDET_UNROLL
        for (int e = 0; e < size; e++) {
          if constexpr (size == 1)
            panel.value[r][c] = piece;
          else
            panel.value[r][c + e] = piece.item[e];
        }
      }
    }
  }

  // Follows the block's earlier steps. The ranks are read as soon as the last of those is published.
  FDET_DEVICE void catch_up() {
    FDET_NO_UNROLL
    for (int done = relay.first, end = done;; done = end) {
      if (done < first) end = await_steps(done);
      FDET_UNROLL
      for (int r = 0; r < Rows; r++) {
        const int i = lesser(row(r), rows - 1);
        panel.rank[r] = first > 0 && end == first ? own(blocked.ranks)[i] : ~i;
      }
      if (done < end) follow(done, end - done);
      if (end == first) break;
    }
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) panel.rank[r] = row(r) < rows ? panel.rank[r] : padding_rank;
  }

  // Returns how many are published, once that is more than `done`.
  FDET_DEVICE int await_steps(int done) const {
    if (group.thread() == 0) {
      int published = done;
      while (published <= done) published = port::observe(blocked.progress + item) - relay.origin;
      shared.published = published;
    }
    group.barrier();
    return shared.published;
  }

  FDET_DEVICE void follow(int start, int steps) {
    const Run *coming = multipliers(start);
    const int stride = static_cast<int>(blocked.multipliers.column_stride) / run_rows;
    const auto fetch = [&](unsigned k) {
      FDET_UNROLL
      for (int u = 0; u < (streams ? runs : 0); u++)
        if (static_cast<int>(k) < steps)
          copy_soon(group, shared.arriving[k % ahead][u][group.thread()], coming + u * width);
      close_copies(group);
      coming += stride;
    };
    FDET_UNROLL
    for (int k = 0; k < (streams ? ahead : 0); k++) fetch(k);
    FDET_NO_UNROLL
    for (int k = group.thread(); k <= steps; k += group.threads())
      shared.rows[k] = k < steps ? own(blocked.rows)[start + k] : -1;
    group.barrier();
    int pivot_row = shared.rows[0];
    FDET_NO_UNROLL
    for (unsigned k = 0; static_cast<int>(k) < steps; k++) {
      T *const passed = shared.pivot_rows[k % 2];
      share_row(pivot_row, passed);
      pivot_row = shared.rows[k + 1];
      Run factors[runs];
      await_copies<ahead - 1>(group);
      FDET_UNROLL
      for (int u = 0; u < runs; u++)
        factors[u] = streams ? shared.arriving[k % ahead][u][group.thread()] : coming[u * width];
      group.barrier();
      FDET_UNROLL
      for (int c = 0; c < columns; c++) {
        const T entry = passed[c];
        FDET_UNROLL
        for (int r = 0; r < Rows; r++)
          panel.value[r][c] = multiply_add(-factors[r / run_rows].item[r % run_rows], entry, panel.value[r][c]);
        if (c == 0) fetch(k + ahead);
      }
    }
  }

  FDET_DEVICE void share_row(int i, T *to) const {
    if (static_cast<unsigned>(i) / (width * Rows) != static_cast<unsigned>(group.thread()) / width) return;
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      if (i != row(r)) continue;
      FDET_UNROLL
      for (int c = 0; c < columns; c++) to[c] = panel.value[r][c];
    }
  }

  FDET_DEVICE void take_steps(fdet_goal goal) {
    Run *to = multipliers(first);
    const int stride = static_cast<int>(blocked.multipliers.column_stride) / run_rows;
    FDET_UNROLL
    for (int done = 0; done < columns; done += stage) {
      if (done >= count) break;
      const int end = lesser(done + stage, count);
      FDET_NO_UNROLL
      for (int j = done; j < end; j++, to += stride) take_step(goal, j, columns - done, to);
      publish(done, end);
    }
  }

  FDET_DEVICE void take_step(fdet_goal goal, int j, int live, Run *to) {
    const int k = first + j;
    Run factors;
    panel.take_first_column(Crew(group, shared.board), shared.step, k, live, goal, [&](int r, T entry) {
      const bool upper = goal == FDET_GOAL_FACTORS && panel.rank[r] >= 0;
      factors.item[r % run_rows] = choose(upper, T{}, entry);
      if (r % run_rows == run_rows - 1) to[r / run_rows * width] = factors;
      if (upper && panel.rank[r] >= relay.first && panel.rank[r] <= k) work(row(r))[j] = entry;
    });
    if (group.thread() == 0) {
      shared.pivots[j] = shared.step.pivot;
      shared.swaps[j] = shared.step.swap;
    }
  }

  // Steps [start, end) of the panel.
  FDET_DEVICE void publish(int start, int end) const {
    FDET_UNROLL
    for (int r = 0; r < Rows; r++) {
      const int rank = panel.rank[r];
      if (end == count && rank != padding_rank) own(blocked.ranks)[row(r)] = rank;
      if (rank >= first + start && rank < first + end) own(blocked.rows)[rank] = row(r);
    }
    group.barrier();
    if (group.thread() == 0) port::publish(blocked.progress + item, relay.origin + first + end);
    if (const int j = group.thread(); end == count && j < count) {
      own(static_cast<T *>(blocked.pivots))[relay.origin + first + j] = shared.pivots[j];
      own(blocked.swaps)[relay.origin + first + j] = relay.origin + shared.swaps[j];
    }
  }

  // These stores are scattered, and the next panel does not wait for them.
  FDET_DEVICE void store_lower_factor() const {
    FDET_NO_UNROLL
    for (int j = 0; j < count; j++) {
      Run factors[runs];
      FDET_UNROLL
      for (int u = 0; u < runs; u++) factors[u] = multipliers(first + j)[u * width];
      FDET_UNROLL
      for (int r = 0; r < Rows; r++)
        if (row(r) < rows && takes_part(panel.rank[r], first + j, false))
          work(row(r))[j] = factors[r / run_rows].item[r % run_rows];
    }
  }

  const Group &group;
  const Relay &relay;
  const fdet_blocked &blocked;
  Shared &shared;
  const int item, first, count, rows, top;
  Panel<T, Rows, columns, Rows * panel_threads> panel;
};

template <class T, int Rows = shortest(sizeof(T))>
fdet_status launch_tall(fdet_port *port, const Relay &relay, int64_t most) {
  const fdet_type type = relay.blocked.work.type;
  const int64_t rows = relay.blocked.work.rows;
  if constexpr (Rows < tallest) {
    if (Rows < rows_to_a_thread(type, rows)) return launch_tall<T, next_height(Rows)>(port, relay, most);
  }
  using Kernel = Tall<T, Rows>;
  const int64_t panels = relay.blocked.job.count * pieces(relay.last - relay.first, columns_for(sizeof(T), Rows));
  return port::launch<Kernel>(port, fdet_min(panels, most), threads_for(type, rows), sizeof(typename Kernel::Shared),
                              relay);
}

} // namespace
} // namespace fdet

int32_t fdet_panel_columns(fdet_type type, int64_t rows) {
  return fdet::columns_for(fdet_scalar_bytes(type), fdet::rows_to_a_thread(type, rows));
}

int64_t fdet_panel_height(fdet_type type, int64_t rows) {
  return int64_t{fdet::threads_for(type, rows)} * fdet::rows_to_a_thread(type, rows);
}

fdet_status fdet_launch_panels(fdet_port *port, const fdet_blocked *blocked, int32_t first, int32_t last,
                               int32_t *tickets, int64_t most_groups) {
  using namespace fdet;
  const int origin = blocked->exchanged ? first : 0;
  Relay relay{*blocked, first - origin, last - origin, origin, tickets};
  relay.blocked.work = fdet_gpu_block(blocked->work, origin, blocked->work.rows - origin, origin, last - origin);
  return by_type(port, blocked->job.type,
                 [&](auto tag) { return launch_tall<typename decltype(tag)::Type>(port, relay, most_groups); });
}
