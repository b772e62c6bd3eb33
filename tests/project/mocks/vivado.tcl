# Stands in for Vivado, as `tclsh vivado.tcl SCRIPT [ARGUMENT...]`.
#
# It keeps the objects that a script makes, and fails on an unknown command, on a name that does
# not exist, and on a block design with a loose end. It builds nothing. In place of an .xo, a
# component.xml and a .bit it writes JSON that tells what they would have been made from.
# $MOCK_SLACK, $MOCK_PROGRESS and $MOCK_BOARDS set what a build finds.

proc setting {name default} { expr {[info exists ::env($name)] ? $::env($name) : $default} }
proc option {arguments name} {
  set at [lsearch -exact $arguments $name]
  if {$at < 0} { error "$name is missing from: $arguments" }
  lindex $arguments $at+1
}
proc write {path text} {
  file mkdir [file dirname $path]
  set file [open $path w]; puts $file $text; close $file
}
proc json {pairs {quote \"}} {
  set members [lmap {key value} $pairs { format {"%s": %s%s%s} $key $quote $value $quote }]
  return "{[join $members ,]}"
}

# Objects, by a name such as `pin:ps/pl_clk0`, with their properties.
set objects {}
proc make {name args} {
  if {[dict exists $::objects $name]} { error "$name exists already" }
  dict set ::objects $name $args
  return $name
}
proc matching pattern { dict keys $::objects $pattern }
proc find pattern {
  set found [matching $pattern]
  if {$found eq ""} { error "there is no $pattern" }
  return $found
}
proc ensure name { expr {[matching $name] eq "" ? [make $name] : $name} }
proc described prefix {
  json [concat {*}[lmap name [matching $prefix*] {
    list [string range $name [string length $prefix] end] [json [dict get $::objects $name]]
  }]] ""
}
proc get_property {name object} { dict get $::objects $object [string tolower $name] }
proc set_property {name value object} {
  foreach {key value} [expr {$name eq "-dict" ? $value : [list $name $value]}] {
    dict set ::objects [find $object] [string tolower $key] $value
  }
  if {[string match cell:* $object]} { add_pins [string range $object 5 end] }
}

# Projects
proc create_project args {
  if {[matching project] ne ""} { error "a project is open" }
  make project part [option $args -part] directory [file normalize [lindex $args end]]
  make fileset
  set ::sources {}
}
proc close_project args { set ::objects {} }
proc current_project {} { find project }
proc current_fileset {} { find fileset }
proc add_files args {
  foreach path [lindex $args end] {
    if {![file isfile $path]} { error "there is no file $path" }
    lappend ::sources $path
  }
  ensure files
}
proc get_files name { find file:$name }
proc get_board_parts args {
  lsearch -all -inline [setting MOCK_BOARDS xilinx.com:kv260_som:part0:1.4] [lindex $args end]
}
proc update_compile_order args {}

# The packager
namespace eval ipx {
  proc package_project args {
    set top [get_property top fileset]
    set file [open [lindex $::sources [lsearch -glob $::sources */$top.v]]]
    set verilog [read $file]; close $file
    foreach {- bus} [regexp -all -inline {put wire (\w+_axi_\w+)_arvalid} $verilog] { make bus:$bus }
    make bus:ap_clk
    make parameter:ap_clk/FREQ_HZ value 100000000
    make core root [option $args -root_dir] sources [llength $::sources] \
      vlnv [option $args -vendor]:[option $args -library]:$top
  }
  proc current_core {} { find core }
  proc get_bus_interfaces {name args} { find bus:$name }
  proc associate_bus_interfaces args {
    set_property clock [option $args -clock] bus:[option $args -busif]
  }
  proc parameter {name bus} { return parameter:[string range [find $bus] 4 end]/$name }
  proc add_bus_parameter args { ensure [parameter {*}[lrange $args end-1 end]] }
  proc get_bus_parameters args { matching [parameter [lindex $args end-2] [lindex $args end]] }
  proc remove_bus_parameter {name bus} { dict unset ::objects [find [parameter $name $bus]] }
  proc add_memory_map args { ensure map }
  proc add_address_block args { find [lindex $args end]; ensure block }
  proc add_register {name block} { find $block; make register:$name }
  proc remove_register {name block} { dict unset ::objects [find register:$name] }
  proc add_field {name register} { make field:[string range [find $register] 9 end]/$name }
  proc add_register_parameter {name register} { make master:[string range $register 9 end] }
  proc create_xgui_files core {}
  proc update_checksums core {}
  proc check_integrity args {
    foreach bus [matching bus:*_axi_*] { get_property clock $bus }
    set named [lmap master [matching master:*] { find bus:[get_property value $master] }]
    foreach bus [matching bus:m_axi_*] {
      if {$bus ni $named} { error "no argument is associated with $bus" }
    }
  }
  proc save_core core {
    set kinds {bus parameter register field master}
    set parts [concat {*}[lmap kind $kinds { list $kind [described $kind:] }]]
    write [get_property root $core]/component.xml [json $parts ""]
    set ::packaged [list [get_property root $core] [get_property vlnv $core] [matching bus:*_axi_*]]
  }
}
proc package_xo args {
  file copy -force [option $args -ip_directory]/component.xml [option $args -xo_path]
}

# Block designs. A pin that must be driven has `needed`.
proc update_ip_catalog {} {
  if {[lindex $::packaged 0] ni [get_property ip_repo_paths project]} { error "the IP is not there" }
}
proc create_bd_design name { set ::design_name $name; make file:$name.bd }
proc create_bd_cell args {
  set name [lindex $args end]
  make cell:$name vlnv [option $args -vlnv]
  add_pins $name
}
proc add_pins cell {
  set given [dict get $::objects cell:$cell]
  lassign {} needed others
  switch -- [dict get $given vlnv] xilinx.com:ip:zynq_ultra_ps_e {
    set others {pl_clk0 pl_resetn0 pl_ps_irq0}
    ensure space:$cell/Data
    dict for {key value} $given {
      if {[regexp {psu__use__m_axi_gp(\d)} $key - n] && $value} {
        lappend needed M_AXI_HPM${n}_FPD maxihpm${n}_fpd_aclk
      } elseif {[regexp {psu__use__s_axi_gp([2-5])} $key - n] && $value} {
        set hp [expr {$n - 2}]
        lappend needed S_AXI_HP${hp}_FPD saxihp${hp}_fpd_aclk
        foreach part {DDR_LOW DDR_HIGH QSPI} { ensure segment:$cell/SAXIGP$n/HP${hp}_$part }
      } elseif {[string match *data_width $key] && $value > 128} {
        error "a port has at most 128 bits"
      }
    }
  } xilinx.com:ip:smartconnect {
    set needed {aclk aresetn M00_AXI}
    set slaves [expr {[dict exists $given config.num_si] ? [dict get $given config.num_si] : 0}]
    for {set n 0} {$n < $slaves} {incr n} { lappend needed [format S%02d_AXI $n] }
  } xilinx.com:ip:proc_sys_reset {
    lassign {{slowest_sync_clk ext_reset_in} {interconnect_aresetn peripheral_aresetn}} needed others
  } [lindex $::packaged 1] {
    set needed [list ap_clk ap_rst_n interrupt {*}[string map {bus: ""} [lindex $::packaged 2]]]
    foreach master [lsearch -all -inline $needed m_axi_*] { ensure space:$cell/$master }
    ensure segment:$cell/s_axi_control/reg0
  } default { error "there is no IP [dict get $given vlnv]" }
  foreach pin $others { ensure pin:$cell/$pin }
  foreach pin $needed { dict set ::objects [ensure pin:$cell/$pin] needed 1 }
}
proc apply_bd_automation args {
  get_property board_part project
  set_property -dict {CONFIG.PSU__USE__M_AXI_GP0 1} [lindex $args end]
}
foreach {command kind} {
  get_bd_cells cell get_bd_pins pin get_bd_intf_pins pin get_bd_addr_spaces space get_bd_addr_segs segment
} { proc $command name "find $kind:\$name" }
proc connect_bd_net {from to} {
  if {[dict exists $::objects $to peer]} { error "$to is driven twice" }
  set_property peer [string range $from 4 end] $to
  set_property peer [string range $to 4 end] $from
}
proc connect_bd_intf_net {from to} {
  if {[dict exists $::objects $from peer]} { error "$from is connected twice" }
  connect_bd_net $from $to
}
proc assign_bd_address args {
  set space [option $args -target_address_space]
  set offset [expr {"-offset" in $args ? [option $args -offset] : "fixed"}]
  set_property [string range [find [lindex $args end]] 8 end] $offset $space
}
proc validate_bd_design {} {
  foreach pin [matching pin:*] {
    if {[dict keys [dict get $::objects $pin]] eq "needed"} { error "$pin is not connected" }
  }
  foreach space [matching space:*] {
    if {[dict get $::objects $space] eq ""} { error "$space has no addresses" }
  }
}
proc save_bd_design {} {}
proc make_wrapper args {
  set folder [get_property directory project]/generated/$::design_name
  set rate [get_property CONFIG.PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ cell:ps]
  write $folder/hw_handoff/$::design_name.hwh \
    "<EDKSYSTEM><PARAMETER NAME='PSU__CRL_APB__PL0_REF_CTRL__ACT_FREQMHZ' VALUE='$rate'/></EDKSYSTEM>"
  write $folder/hdl/${::design_name}_wrapper.v ""
  return $folder/hdl/${::design_name}_wrapper.v
}

# Runs
proc launch_runs {run args} {
  set top [get_property top fileset]
  if {[lsearch -glob $::sources */$top.v] < 0} { error "there is no module $top" }
  set folder [get_property directory project]/runs/$run
  make run:$run directory $folder progress [setting MOCK_PROGRESS 100%] \
    stats.wns [setting MOCK_SLACK 0.1] stats.whs 0.01
  if {[option $args -to_step] eq "write_bitstream"} {
    write $folder/$top.bit [json [list pins [described pin:] spaces [described space:]] ""]
  }
}
proc get_runs name { find run:$name }
proc wait_on_run name { get_runs $name }

set argv [lassign $argv script]
source $script
