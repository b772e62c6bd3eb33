// For each command a SlotBuffer gives the beats last written to that slot, once and in order.
// It overwrites no tile before its release, and withholds neither room nor beats.
// Needs WIDTH, SLOTS and BEATS. INVARIANTS adds the facts about its inside that induction needs.
module proof(
  input clk, rst, i_valid, read_valid, frees, o_ready,
  input [`WIDTH-1:0] i_payload,
  input [$clog2(`SLOTS)-1:0] write_slot, slot
);
  localparam W = `WIDTH, LAST = `BEATS - 1;

  wire i_ready, read_ready, o_valid, empty;
  wire [W-1:0] o_payload;
  wire [$clog2(`SLOTS):0] read_payload = {frees, slot};
  subject dut(.*);

  // Every other register starts with any value, so the proof covers the reset too.
  reg was_reset = 0;
  always @(posedge clk) was_reset <= 1;
  always @* assume (was_reset || rst);

  reg [W*`SLOTS*`BEATS-1:0] tiles;
  reg [`SLOTS-1:0] full;
  reg [1:0] beats_in, beats_out;
  // A command is taken before its last beat leaves, and its slot may be written meanwhile.
  reg finishing;
  reg [W-1:0] final_beat;
  reg waiting, owed;
  reg [$clog2(`SLOTS):0] past_command;
  reg [$clog2(`SLOTS)-1:0] past_write_slot;

  wire push = i_valid && i_ready, pop = o_valid && o_ready, taken = read_valid && read_ready;
  wire [1:0] next_out = !pop ? beats_out : beats_out == LAST ? 0 : beats_out + 1;

  always @(posedge clk) begin
    if (push) begin
      tiles[W*(write_slot*`BEATS + beats_in) +: W] <= i_payload;
      beats_in <= beats_in == LAST ? 0 : beats_in + 1;
      if (beats_in == LAST) full[write_slot] <= 1;
    end
    if (pop) finishing <= 0;
    if (taken) begin
      finishing <= 1;
      final_beat <= tiles[W*(slot*`BEATS + LAST) +: W];
      if (frees) full[slot] <= 0;
    end
    beats_out <= next_out;
    waiting <= read_valid && !read_ready;
    owed <= read_valid && full[slot];
    past_command <= read_payload;
    past_write_slot <= write_slot;
    if (rst) full <= 0;
    if (rst) {beats_in, beats_out, finishing, waiting, owed} <= 0;
  end

  always @* if (was_reset) begin
    assume (write_slot < `SLOTS && slot < `SLOTS);
    if (beats_in != 0) assume (write_slot == past_write_slot);
    if (waiting) assume (read_valid && read_payload == past_command);

    assert (i_ready == !full[write_slot]);
    assert (empty == (full == 0 && !o_valid));
    if (owed) assert (o_valid);
    if (taken) assert (full[slot] && next_out == LAST && (pop || !finishing));
    if (finishing) assert (o_valid && beats_out == LAST && o_payload == final_beat);
    else if (o_valid) begin
      assert (waiting && full[slot] && beats_out < LAST);
      assert (o_payload == tiles[W*(slot*`BEATS + beats_out) +: W]);
    end
  end

`ifdef INVARIANTS
  `include "words.svh"
  (* hierconn *) wire [`SLOTS-1:0] \dut.full ;
  (* hierconn *) wire [$clog2(`BEATS)-1:0] \dut.write_beat , \dut.read_beat ;
  (* hierconn *) wire \dut.write_beat_ends , \dut.read_beat_ends ;
  integer s, b;
  always @* if (was_reset) begin
    assert (\dut.full == full && beats_in <= LAST);
    if (!o_valid) assert (beats_out == 0);
    if (beats_in != 0) assert (!full[write_slot]);
    for (s = 0; s < `SLOTS; s = s + 1)
      for (b = 0; b < `BEATS; b = b + 1)
        if (full[s] || (s == write_slot && b < beats_in))
          assert (words[W*(s*`BEATS + b) +: W] == tiles[W*(s*`BEATS + b) +: W]);
  end
  if (`BEATS > 1) begin
    always @* if (was_reset) begin
      assert (\dut.write_beat == beats_in && \dut.write_beat_ends == (beats_in == LAST));
      assert (\dut.read_beat == (finishing ? 0 : beats_out + o_valid));
      assert (\dut.read_beat_ends == (\dut.read_beat == LAST));
    end
  end
`endif
endmodule
