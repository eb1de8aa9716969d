//! The rcl functions that rclrs links but does not export. Their signatures are the same from Humble on.

use std::ffi::{c_char, c_void, CStr};

pub(super) const OK: i32 = 0;
pub(super) const TIMEOUT: i32 = 2;
/// What a subscription, a client and a service return when there is nothing to take.
pub(super) const NOTHING_TO_TAKE: [i32; 3] = [401, 501, 601];

/// `rmw_request_id_t`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct RequestId {
    writer: [u8; 16],
    pub(super) sequence: i64,
}

/// `rmw_message_info_t`, with room to spare: a publisher id has 24 bytes on Humble and 16 later.
#[repr(C)]
#[derive(Default)]
pub(super) struct MessageInfo {
    times_and_sequence_numbers: [u64; 4],
    implementation: usize,
    pub(super) publisher: [u8; 16],
    rest: [u64; 8],
}

#[repr(C)]
struct ErrorString([c_char; 1024]);

pub(super) type Listener = Option<unsafe extern "C" fn(user_data: *const c_void, count: usize)>;
pub(super) type SetListener = unsafe extern "C" fn(*const c_void, Listener, *const c_void) -> i32;

extern "C" {
    pub(super) fn rcl_subscription_set_on_new_message_callback(
        subscription: *const c_void,
        listener: Listener,
        user_data: *const c_void,
    ) -> i32;
    pub(super) fn rcl_service_set_on_new_request_callback(
        service: *const c_void,
        listener: Listener,
        user_data: *const c_void,
    ) -> i32;
    pub(super) fn rcl_client_set_on_new_response_callback(
        client: *const c_void,
        listener: Listener,
        user_data: *const c_void,
    ) -> i32;
    pub(super) fn rcl_take(
        subscription: *const c_void,
        message: *mut c_void,
        info: *mut MessageInfo,
        allocation: *mut c_void,
    ) -> i32;
    pub(super) fn rcl_take_request(
        service: *const c_void,
        id: *mut RequestId,
        request: *mut c_void,
    ) -> i32;
    pub(super) fn rcl_send_response(
        service: *const c_void,
        id: *mut RequestId,
        response: *const c_void,
    ) -> i32;
    pub(super) fn rcl_send_request(
        client: *const c_void,
        request: *const c_void,
        sequence: *mut i64,
    ) -> i32;
    pub(super) fn rcl_take_response(
        client: *const c_void,
        id: *mut RequestId,
        response: *mut c_void,
    ) -> i32;
    fn rmw_get_implementation_identifier() -> *const c_char;
    fn rcutils_get_error_string() -> ErrorString;
    fn rcutils_reset_error();
}

/// Turns a return code into a result, and clears this thread's rcl error message.
pub(super) fn check(code: i32) -> crate::Result {
    if code == OK {
        return Ok(());
    }
    // SAFETY: both functions touch only thread-local state, and the copy that the first returns is
    // terminated within its array.
    let message = unsafe {
        let text = rcutils_get_error_string();
        rcutils_reset_error();
        CStr::from_ptr(text.0.as_ptr())
            .to_string_lossy()
            .into_owned()
    };
    anyhow::bail!("rcl error {code}: {message}")
}

pub(super) fn forget_error() {
    // SAFETY: touches only thread-local state.
    unsafe { rcutils_reset_error() }
}

pub(crate) fn middleware() -> Option<&'static str> {
    // SAFETY: the function returns null, or a string constant of a library that stays loaded.
    let name = unsafe {
        let name = rmw_get_implementation_identifier();
        (!name.is_null()).then(|| CStr::from_ptr(name))
    };
    name?.to_str().ok()
}
