# The defaults. Each list is for x, y and yaw.
/**/velocity_smoother:
  ros__parameters:
    smoothing_frequency: 20.0
    scale_velocities: false
    max_velocity: [0.5, 0.0, 2.5]
    min_velocity: [-0.5, 0.0, -2.5]
    max_accel: [2.5, 0.0, 3.2]
    max_decel: [-2.5, 0.0, -3.2]
    deadband_velocity: [0.0, 0.0, 0.0]
    velocity_timeout: 1.0
    feedback: OPEN_LOOP
    odom_topic: odom
    odom_duration: 0.1
    odom_timeout: 1.0
    # Twist on every distribution. Keep it the same as motor_driver's.
    enable_stamped_cmd_vel: false
