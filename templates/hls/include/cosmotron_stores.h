// A storer is a chain of processes. The first gives each beat its place in memory with
// `write_piece`, and `gather_lines` joins those pieces into lines. Either `join_lines` or the pair of
// `plan_runs` and `hold_runs` makes bursts of the lines, and `write_bursts` writes them.
#ifndef COSMOTRON_STORES_H
#define COSMOTRON_STORES_H

#include "cosmotron_memory.h"

namespace cosmotron {

// The lanes of a beat from `begin` to before `end`. One that has none ends the run.
template <class Stored>
struct Piece {
  uint64_t start;  // of lane `begin`, in elements from the pointer
  typename Stored::Word data[Stored::LANES];
  Tag<Stored::LANES + 1> begin, end;
  uint16_t slot;  // its row of the panel
};

template <int BUS>
struct MaskedLine {
  Bytes<BUS> bytes;
  bool enabled[BUS];
};

template <int BUS>
struct PlacedLine {
  MaskedLine<BUS> line;
  uint64_t number;
  uint16_t slot;
  bool ends;  // It is no line, and the run is over.
};

// Sends the valid elements that lie inside the tensor. Of an MX word, it keeps the code.
template <class Stored, class In>
void write_piece(const Cut& cut, int slot, const Position<In>& at, const typename In::Beat& beat,
                 hls::stream<Piece<Stored>>& pieces) {
#pragma HLS inline
  const int first_col = at.col(0);
  const int begin = greatest(cut.cols.begin(In::COLS), first_col);
  const int end = least(cut.cols.end(beat.last_col + 1), first_col + In::LANES);
  if (begin >= end || !cut.holds(at.row) || at.row > beat.last_row) return;
  Piece<Stored> piece;
  piece.start = cut.row_start(at.row, Stored::BITS) + begin;
  piece.begin = begin - first_col;
  piece.end = end - first_col;
  piece.slot = slot;
  for (int lane = 0; lane < In::LANES; ++lane) {
#pragma HLS unroll
    piece.data[lane] = beat.data[lane] & ((uint64_t(1) << Stored::BITS) - 1);
  }
  pieces.write(piece);
}

// Adds the part of a piece that falls into line `number`. The other half of a 4-bit element's byte
// is written too, as zero if no element fills it.
template <class Stored, int BUS>
void merge(MaskedLine<BUS>& line, uint64_t number, const Piece<Stored>& piece) {
#pragma HLS inline
  constexpr int BITS = Stored::BITS, LINE = 8 * BUS / BITS;
  const int first_lane = int(number * LINE - piece.start) + piece.begin;
  for (int element = 0; element < LINE; ++element) {
#pragma HLS unroll
    const int lane = first_lane + element;
    if (lane < int(piece.begin) || lane >= int(piece.end)) continue;
    for (int bit = 0; bit < BITS; bit += 8) {
#pragma HLS unroll
      const int byte = (element * BITS + bit) / 8, shift = element * BITS % 8;
      const uint8_t others = BITS == 4 ? line.bytes.at[byte] & 0xF0 >> shift : 0;
      line.bytes.at[byte] = others | piece.data[lane] >> bit << shift;
      line.enabled[byte] = true;
    }
  }
}

// A line leaves when a piece does not go on in it. A piece that starts a new line and runs over into
// the next takes two cycles.
template <class Stored, int BUS>
void gather_lines(hls::stream<Piece<Stored>>& pieces, hls::stream<PlacedLine<BUS>>& lines) {
#pragma HLS inline
  constexpr uint64_t LINE = 8 * BUS / Stored::BITS;
  PlacedLine<BUS> open = {};
#pragma HLS array_partition variable=open.line.bytes.at complete
#pragma HLS array_partition variable=open.line.enabled complete
  bool is_open = false, is_spent = true;
  Piece<Stored> piece = {};
#pragma HLS array_partition variable=piece.data complete

  for (bool has_ended = false; !has_ended;) {
#pragma HLS pipeline II=1 style=flp
    COSMOTRON_CYCLE(3);
    COSMOTRON_PROGRESS();
    if (is_spent) piece = pieces.read();
    has_ended = piece.begin == piece.end;
    const uint64_t first = piece.start / LINE;
    const uint64_t last = (piece.start + piece.end - piece.begin - 1) / LINE;
    const bool continues = is_open && !has_ended && first == open.number;
    if (continues) merge(open.line, open.number, piece);
    is_spent = continues || first == last;
    if (continues && first == last) continue;

    if (is_open) lines.write(open);
    open = {{}, continues ? last : first, piece.slot, false};
    merge(open.line, open.number, piece);
    is_open = true;
  }
  lines.write({{}, 0, 0, true});
}

// Without a panel, lines that come one after another share a burst.
template <int BURST_LINES, int BUS>
void join_lines(hls::stream<PlacedLine<BUS>>& placed, hls::stream<MaskedLine<BUS>>& lines,
                hls::stream<Burst>& bursts) {
#pragma HLS inline
  BurstJoiner<BURST_LINES> joiner;
  for (bool has_ended = false; !has_ended;) {
#pragma HLS pipeline II=1 style=flp
    COSMOTRON_CYCLE(2);
    const PlacedLine<BUS> next = placed.read();
    has_ended = next.ends;
    if (!has_ended) lines.write(next.line);
    const Burst ended = has_ended ? joiner.flush() : joiner.add({next.number, 1});
    if (ended.lines) bursts.write(ended);
  }
  bursts.write({});
}

// What `hold_runs` does in one cycle: it may keep a line, and it may learn that a run is closed.
template <int BUS>
struct RunStep {
  MaskedLine<BUS> line;
  uint16_t address;
  bool keeps, is_new;  // A new line replaces what lay there, and an old one gains bytes.
  Run closed;
  bool ends;
};

// With a panel, each of its SLOTS rows gathers a run of up to RUN_LINES, in one of RUNS places. A
// run is closed when it is full or its row goes on elsewhere. Its place comes back on `vacated`.
template <int SLOTS, int RUNS, int RUN_LINES, int BUS>
void plan_runs(hls::stream<PlacedLine<BUS>>& placed, hls::stream<uint16_t>& vacated,
               hls::stream<RunStep<BUS>>& steps) {
#pragma HLS inline
  Runs<SLOTS> runs;
  Counter<RUNS + 1> places_used;
  Counter<SLOTS> swept;
  PlacedLine<BUS> next = {};
  for (bool has_ended = false; !has_ended;) {
#pragma HLS pipeline II=1 style=flp
    COSMOTRON_CYCLE(4);
    if (!next.ends) next = placed.read();
    const int slot = next.ends ? int(swept) : next.slot;
    Run run = runs.recall(slot);
    RunStep<BUS> step = {next.line, 0, !next.ends, true, {1, 0, 0}, false};
    const bool is_open = run.first <= run.last;
    const bool extends = next.number == run.last + 1 && next.number - run.first < RUN_LINES;
    if (next.ends) {
      step.closed = run;
      has_ended = swept.step();
    } else if (is_open && (extends || next.number == run.last)) {
      step.is_new = extends;
      run.last = next.number;
    } else {
      step.closed = run;
      const bool has_unused = places_used != RUNS;
      run = {next.number, next.number, has_unused ? uint16_t(places_used) : vacated.read()};
      if (has_unused) places_used.step();
    }
    step.address = run.place * RUN_LINES + run.last - run.first;
    const bool is_full = run.last - run.first == RUN_LINES - 1 && next.line.enabled[BUS - 1];
    if (is_full && !next.ends) step.closed = run;
    runs.keep(slot, is_full ? Run{1, 0, 0} : run);
    steps.write(step);
  }
  steps.write({{}, 0, false, false, {1, 0, 0}, true});
  for (; places_used != 0; places_used.set(places_used - 1)) {
#pragma HLS pipeline II=1 style=flp
    COSMOTRON_CYCLE(1);
    vacated.read();
  }
}

// Keeps the runs, each byte with its enable, and sends the closed ones as bursts meanwhile.
template <int RUNS, int RUN_LINES, int BUS>
void hold_runs(hls::stream<RunStep<BUS>>& steps, hls::stream<uint16_t>& vacated,
               hls::stream<MaskedLine<BUS>>& lines, hls::stream<Burst>& bursts) {
#pragma HLS inline
  Bits<9> kept[RUNS * RUN_LINES][BUS];
#pragma HLS array_partition variable=kept cyclic factor=BUS dim=2
  constexpr int DEPTH = RUNS + 2;
  hls::stream<Run, DEPTH> closed("closed runs");
#pragma HLS stream variable=closed depth=DEPTH
  Counter<RUNS + 1> unsent;
  Counter<RUN_LINES> sent;
  Run leaving = {};
  RunStep<BUS> step = steps.read();

  for (bool has_step = true, has_ended = false, is_leaving = false; !has_ended || unsent != 0;) {
#pragma HLS pipeline II=1 style=flp
    COSMOTRON_CYCLE(2);
#pragma HLS dependence variable=kept type=intra dependent=false
    if (has_step) {
      COSMOTRON_PROGRESS();
      for (int byte = 0; byte < BUS; ++byte) {
#pragma HLS unroll
        const bool is_enabled = step.line.enabled[byte];
        if (!step.keeps || !(step.is_new || is_enabled)) continue;
        kept[step.address][byte] = Bits<9>(is_enabled << 8 | step.line.bytes.at[byte]);
      }
      if (step.closed.first <= step.closed.last) closed.write(step.closed), unsent.step();
      has_ended = step.ends;
    }
    has_step = !has_ended && steps.read_nb(step);

    if (!is_leaving) is_leaving = closed.read_nb(leaving);
    if (!is_leaving) continue;
    const uint32_t length = leaving.last + 1 - leaving.first;
    if (sent == 0) bursts.write({leaving.first, length});
    MaskedLine<BUS> line;
    for (int byte = 0; byte < BUS; ++byte) {
#pragma HLS unroll
      const Bits<9> held = kept[leaving.place * RUN_LINES + sent][byte];
      line.bytes.at[byte] = held;
      line.enabled[byte] = held >> 8;
    }
    lines.write(line);
    is_leaving = sent + 1 != length;
    sent.set(is_leaving ? sent + 1 : 0);
    if (!is_leaving) vacated.write(leaving.place), unsent.set(unsent - 1);
  }
  bursts.write({});
}

// Keeps up to OUTSTANDING bursts open, and returns once all are answered.
template <int OUTSTANDING, int BUS>
void write_bursts(hls::burst_maxi<Bytes<BUS>> port, hls::stream<MaskedLine<BUS>>& lines,
                  hls::stream<Burst>& bursts) {
#pragma HLS inline
  Counter<OUTSTANDING + 1> open;
  uint32_t lines_left = 0;
  for (bool has_ended = false; !has_ended || open != 0;) {
#pragma HLS pipeline II=1 style=flp
    COSMOTRON_CYCLE(2);
    COSMOTRON_PROGRESS();
    if (!has_ended && lines_left == 0) {
      const Burst burst = bursts.read();
      lines_left = burst.lines;
      has_ended = burst.lines == 0;
      if (!has_ended) port.write_request(burst.first, burst.lines), open.set(open + 1);
    }
    if (lines_left != 0) {
      const MaskedLine<BUS> line = lines.read();
      ap_int<BUS> mask = 0;
      for (int byte = 0; byte < BUS; ++byte) {
#pragma HLS unroll
        mask[byte] = line.enabled[byte];
      }
      port.write(line.bytes, mask);
      --lines_left;
    }
    if (has_ended ? open != 0 : open == OUTSTANDING) port.write_response(), open.set(open - 1);
  }
}

}  // namespace cosmotron

#endif
