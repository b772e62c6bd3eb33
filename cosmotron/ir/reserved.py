"""The name of a design's top module and top function."""

import re

# The top alone carries a name from the spec with nothing added, so it must avoid the keywords of
# SystemVerilog and C++, and what C libraries and our own headers declare globally.
_RESERVED_TEXT = """
accept_on alias always always_comb always_ff always_latch assert assign assume automatic before
begin bind bins binsof bit buf bufif0 bufif1 byte casex casez cell chandle checker clocking cmos
config constraint context cover covergroup coverpoint cross deassign defparam design disable dist
edge end endcase endchecker endclass endclocking endconfig endfunction endgenerate endgroup
endinterface endmodule endpackage endprimitive endprogram endproperty endsequence endspecify
endtable endtask event eventually expect extends final first_match force foreach forever fork
forkjoin function generate genvar global highz0 highz1 iff ifnone ignore_bins illegal_bins
implements implies import incdir include initial inout input inside instance integer interconnect
interface intersect join join_any join_none large let liblist library local localparam logic
longint macromodule mailbox matches medium modport module nand negedge nettype nexttime nmos nor
noshowcancelled notif0 notif1 null output package packed parameter pmos posedge primitive priority
process program property pull0 pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure
rand randc randcase randsequence rcmos real realtime ref reg reject_on release repeat restrict
rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime s_until s_until_with scalared
semaphore sequence shortint shortreal showcancelled small soft solve specify specparam string
strong strong0 strong1 super supply0 supply1 sync_accept_on sync_reject_on table tagged task
throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg type
unique unique0 until until_with untyped use uwire var vectored wait wait_order wand weak weak0
weak1 wildcard wire with within wor xnor

alignas alignof and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit
continue decltype default delete do double dynamic_cast else enum explicit export extern false
float for friend goto inline int long mutable namespace new noexcept not_eq nullptr operator or_eq
private protected public register reinterpret_cast requires return short signed sizeof static
static_assert static_cast struct switch template this thread_local throw true try typedef typeid
typename union unsigned using virtual void volatile wchar_t while xor xor_eq

abort abs ceil clock cos cosmotron div erf errno exit exp exp2 floor free gamma hls index ldexp
linux log log2 main malloc memcpy memset pow printf random read remove round select signal sin
sqrt std stderr stdin stdout system tan tanh unix write EOF NULL TOP
"""
RESERVED = frozenset(_RESERVED_TEXT.split())


def design_name(written: str) -> str:
    """The spec's name, changed only where Verilog or C++ would not take it."""
    name = re.sub("_+", "_", written).strip("_")
    if not name[:1].isalpha():
        return f"design_{name or 'top'}"
    return f"{name}_top" if name in RESERVED else name
