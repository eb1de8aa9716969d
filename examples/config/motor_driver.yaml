/**/motor_driver:
  ros__parameters:
    wheel_radius: 0.05
    wheel_separation: 0.3
    max_wheel_speed: 20.0
    command_timeout: 0.5
    update_frequency: 50.0
    odom_frame_id: odom
    base_frame_id: base_link
    enable_odom_tf: true
    # Twist on every distribution. Keep it the same as velocity_smoother's.
    enable_stamped_cmd_vel: false
