// A Fifo gives exactly the items that it took, in order, and withholds neither room nor items.
// Needs WIDTH, DEPTH, WORDS and LATENCY. INVARIANTS adds facts about its inside, for induction.
module proof(input clk, rst, i_valid, o_ready, input [`WIDTH-1:0] i_payload);
  localparam W = `WIDTH, CAPACITY = `WORDS + `LATENCY - 1;

  wire i_ready, o_valid, empty;
  wire [W-1:0] o_payload;
  subject dut(.*);

  // Every other register starts with any value, so the proof covers the reset too.
  reg was_reset = 0;
  always @(posedge clk) was_reset <= 1;
  always @* assume (was_reset || rst);

  // The items inside, oldest first.
  reg [W*CAPACITY-1:0] queue;
  reg [3:0] count;
  reg owed;
  wire push = i_valid && i_ready, pop = o_valid && o_ready;
  wire [3:0] kept = count - pop;

  always @(posedge clk) begin
    queue <= pop ? queue >> W : queue;
    if (push) queue[W*kept +: W] <= i_payload;
    count <= rst ? 0 : kept + push;
    owed <= !rst && kept != 0;
  end

  always @* if (was_reset) begin
    assert (count <= CAPACITY);
    assert (empty == (count == 0));
    if (count < `DEPTH) assert (i_ready);
    if ((owed && `LATENCY < 3) || count >= `LATENCY) assert (o_valid);
    if (o_valid) assert (count != 0 && o_payload == queue[W-1:0]);
  end

`ifdef INVARIANTS
  `include "words.svh"
  (* hierconn *) wire [$clog2(`WORDS+1)-1:0] \dut.level ;
  (* hierconn *) wire [$clog2(`WORDS)-1:0] \dut.head , \dut.tail ;
  (* hierconn *) wire \dut.has_item , \dut.head_ends , \dut.tail_ends ;
  (* hierconn *) wire [W-1:0] \dut.spare ;
  (* hierconn *) wire \dut.fetched , \dut.both_full ;
  (* hierconn *) wire [W-1:0] \dut.oldest_item ;
  wire [1:0] ahead = (`LATENCY >= 2 && o_valid) + (`LATENCY == 3 && \dut.fetched );
  always @* if (was_reset) begin
    assert (\dut.level + ahead == count && \dut.level <= `WORDS);
    assert (i_ready == (\dut.level != `WORDS));
    assert (\dut.has_item == (\dut.level != 0));
  end

  if (`LATENCY == 3) begin
    always @* if (was_reset) begin
      assert (\dut.both_full == (\dut.fetched && o_valid));
      if (\dut.level > 1) assert (\dut.both_full );
      if (\dut.fetched ) assert (\dut.oldest_item == queue[W*o_valid +: W]);
    end
  end

  if (`WORDS == 2) begin
    always @* if (was_reset && count == 2) assert (\dut.spare == queue[W +: W]);
  end
  if (`WORDS > 2) begin
    integer n;
    always @* if (was_reset) begin
      assert (\dut.head < `WORDS && \dut.head_ends == (\dut.head == `WORDS - 1));
      assert (\dut.tail == (\dut.head + \dut.level ) % `WORDS);
      assert (\dut.tail_ends == (\dut.tail == `WORDS - 1));
      for (n = 0; n < `WORDS; n = n + 1)
        if (n < \dut.level )
          assert (words[W*((\dut.head + n) % `WORDS) +: W] == queue[W*(n + ahead) +: W]);
    end
  end
`endif
endmodule
