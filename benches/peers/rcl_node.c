// get_state and change_state on bare rcl, with no hooks: the least that a lifecycle node can do.
// rcl_node NAME ...

#include <lifecycle_msgs/msg/transition_event.h>
#include <lifecycle_msgs/srv/change_state.h>
#include <lifecycle_msgs/srv/get_available_states.h>
#include <lifecycle_msgs/srv/get_available_transitions.h>
#include <lifecycle_msgs/srv/get_state.h>
#include <rcl/error_handling.h>
#include <rcl/rcl.h>
#include <rcl_lifecycle/rcl_lifecycle.h>
#include <rosidl_runtime_c/string_functions.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define SERVICE(name) ROSIDL_GET_SRV_TYPE_SUPPORT(lifecycle_msgs, srv, name)

static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal) {is_interrupted = signal;}

static void check(rcl_ret_t code)
{
  if (code != RCL_RET_OK && code != RCL_RET_TIMEOUT) {
    fprintf(stderr, "%s\n", rcl_get_error_string().str);
    exit(1);
  }
}

static void get_state(rcl_lifecycle_state_machine_t * machine)
{
  static lifecycle_msgs__srv__GetState_Request request;
  static lifecycle_msgs__srv__GetState_Response response;
  rmw_request_id_t id;
  if (rcl_take_request(&machine->com_interface.srv_get_state, &id, &request) == RCL_RET_OK) {
    response.current_state.id = machine->current_state->id;
    rosidl_runtime_c__String__assign(&response.current_state.label, machine->current_state->label);
    check(rcl_send_response(&machine->com_interface.srv_get_state, &id, &response));
  }
}

static void change_state(rcl_lifecycle_state_machine_t * machine)
{
  static lifecycle_msgs__srv__ChangeState_Request request;
  lifecycle_msgs__srv__ChangeState_Response response = {.success = true};
  rmw_request_id_t id;
  if (rcl_take_request(&machine->com_interface.srv_change_state, &id, &request) == RCL_RET_OK) {
    check(rcl_lifecycle_trigger_transition_by_id(machine, request.transition.id, true));
    check(rcl_lifecycle_trigger_transition_by_label(machine, "transition_success", true));
    check(rcl_send_response(&machine->com_interface.srv_change_state, &id, &response));
  }
}

int main(int argc, const char * const * argv)
{
  signal(SIGINT, interrupt);
  rcl_init_options_t init_options = rcl_get_zero_initialized_init_options();
  rcl_context_t context = rcl_get_zero_initialized_context();
  check(rcl_init_options_init(&init_options, rcl_get_default_allocator()));
  check(rcl_init(argc, argv, &init_options, &context));
  rcl_node_t node = rcl_get_zero_initialized_node();
  rcl_node_options_t node_options = rcl_node_get_default_options();
  check(rcl_node_init(&node, argv[1], "", &context, &node_options));
  rcl_lifecycle_state_machine_t machine = rcl_lifecycle_get_zero_initialized_state_machine();
  rcl_lifecycle_state_machine_options_t options = rcl_lifecycle_get_default_state_machine_options();
  check(rcl_lifecycle_state_machine_init(
      &machine, &node, ROSIDL_GET_MSG_TYPE_SUPPORT(lifecycle_msgs, msg, TransitionEvent),
      SERVICE(ChangeState), SERVICE(GetState), SERVICE(GetAvailableStates),
      SERVICE(GetAvailableTransitions), SERVICE(GetAvailableTransitions), &options));

  rcl_wait_set_t set = rcl_get_zero_initialized_wait_set();
  check(rcl_wait_set_init(&set, 0, 0, 0, 0, 2, 0, &context, rcl_get_default_allocator()));
  while (!is_interrupted) {
    check(rcl_wait_set_clear(&set));
    check(rcl_wait_set_add_service(&set, &machine.com_interface.srv_get_state, NULL));
    check(rcl_wait_set_add_service(&set, &machine.com_interface.srv_change_state, NULL));
    check(rcl_wait(&set, RCL_MS_TO_NS(100)));
    if (set.services[0]) {get_state(&machine);}
    if (set.services[1]) {change_state(&machine);}
  }
  check(rcl_lifecycle_state_machine_fini(&machine, &node));
  check(rcl_node_fini(&node));
  check(rcl_shutdown(&context));
  check(rcl_context_fini(&context));
}
