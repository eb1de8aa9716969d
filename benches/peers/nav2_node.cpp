// The counterpart of src/bin/bench_node.rs on Nav2's LifecycleNode:
// nav2_node default|events NAME WORK COUNT [--ros-args ...]

#include <chrono>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "nav2_msgs/action/wait.hpp"
#include "nav2_util/lifecycle_node.hpp"
#include "rclcpp/experimental/executors/events_executor/events_executor.hpp"
#include "rclcpp_action/rclcpp_action.hpp"
#include "std_msgs/msg/u_int64_multi_array.hpp"
#include "std_msgs/msg/u_int8_multi_array.hpp"
#include "std_srvs/srv/trigger.hpp"

using Bytes = std_msgs::msg::UInt8MultiArray;
using Numbers = std_msgs::msg::UInt64MultiArray;
using nav2_msgs::action::Wait;
using nav2_util::CallbackReturn;
using rclcpp_lifecycle::State;
using std_srvs::srv::Trigger;

class Node : public nav2_util::LifecycleNode
{
public:
  Node(const std::string & name, std::string work, size_t count)
  : nav2_util::LifecycleNode(name), work_(std::move(work)), count_(count) {}

  CallbackReturn on_configure(const State &) override
  {
    if (work_ == "slow") {
      std::this_thread::sleep_for(std::chrono::milliseconds(count_));
    } else if (work_ == "relay" || work_ == "relay-rmw") {
      for (size_t i = 0; i < count_; ++i) {
        subscribe("idle" + std::to_string(i), 10, [](Bytes::UniquePtr) {});
      }
      auto pong = create_publisher<Bytes>("pong", 10);
      subscribe("ping", 10, [pong](Bytes::UniquePtr ping) {pong->publish(std::move(ping));});
    } else if (work_ == "service") {
      kept_.push_back(create_service<Trigger>(
          "trigger", [](Trigger::Request::SharedPtr, Trigger::Response::SharedPtr response) {
            response->success = true;
          }));
    } else if (work_ == "action") {
      serve_action();
    } else if (work_ == "timer") {
      record_ticks();
    } else if (work_ == "sink") {
      count_messages();
    } else if (work_ == "fault") {
      // rclcpp has no way into error processing from a callback. This ends the bond too.
      subscribe("~/fault", 10, [this](Bytes::UniquePtr) {deactivate();});
    } else if (work_ == "entities") {
      for (size_t i = 0; i < count_ / 2; ++i) {
        kept_.push_back(create_publisher<Bytes>("out" + std::to_string(i), 10));
        subscribe("in" + std::to_string(i), 10, [](Bytes::UniquePtr) {});
      }
    } else if (work_ == "parameters") {
      for (size_t i = 0; i < count_; ++i) {
        declare_parameter("p" + std::to_string(i), 0.5);
      }
    }
    return CallbackReturn::SUCCESS;
  }

  CallbackReturn on_activate(const State & state) override
  {
    createBond();
    return nav2_util::LifecycleNode::on_activate(state);
  }

  CallbackReturn on_deactivate(const State & state) override
  {
    destroyBond();
    return nav2_util::LifecycleNode::on_deactivate(state);
  }

  CallbackReturn on_cleanup(const State &) override
  {
    kept_.clear();
    return CallbackReturn::SUCCESS;
  }

private:
  template<typename Callback>
  void subscribe(const std::string & topic, size_t depth, Callback callback)
  {
    kept_.push_back(create_subscription<Bytes>(topic, depth, std::move(callback)));
  }

  // Plain rclcpp_action, answering in place: Nav2's SimpleActionServer would add a thread per goal.
  void serve_action()
  {
    kept_.push_back(rclcpp_action::create_server<Wait>(
        this, "wait",
        [](auto, auto) {return rclcpp_action::GoalResponse::ACCEPT_AND_EXECUTE;},
        [](auto) {return rclcpp_action::CancelResponse::ACCEPT;},
        [](auto goal) {goal->succeed(std::make_shared<Wait::Result>());}));
  }

  void record_ticks()
  {
    auto report = create_publisher<Numbers>("report", 10);
    kept_.push_back(create_wall_timer(
        std::chrono::milliseconds(1), [this, report]() {
          numbers_.data.push_back(std::chrono::steady_clock::now().time_since_epoch().count());
          if (numbers_.data.size() == count_) {
            report->publish(std::exchange(numbers_, Numbers()));
          }
        }));
  }

  void count_messages()
  {
    auto report = create_publisher<Numbers>("report", 10);
    numbers_.data = {0};
    subscribe("ping", count_, [this, report](Bytes::UniquePtr ping) {
        ++numbers_.data[0];
        if (ping->data.empty()) {
          report->publish(numbers_);
        }
      });
  }

  std::string work_;
  size_t count_;
  Numbers numbers_;
  std::vector<std::shared_ptr<void>> kept_;
};

int main(int argc, char ** argv)
{
  const auto arguments = rclcpp::init_and_remove_ros_arguments(argc, argv);
  const std::string & name = arguments.at(2), & work = arguments.at(3);
  const size_t count = std::stoul(arguments.at(4));
  std::unique_ptr<rclcpp::Executor> executor;
  if (arguments.at(1) == "events") {
    executor = std::make_unique<rclcpp::experimental::executors::EventsExecutor>();
  } else {
    executor = std::make_unique<rclcpp::executors::SingleThreadedExecutor>();
  }
  std::vector<std::shared_ptr<Node>> nodes;
  for (size_t i = 1; work == "nodes" && i < count; ++i) {
    nodes.push_back(std::make_shared<Node>(name + "_" + std::to_string(i), work, count));
  }
  nodes.push_back(std::make_shared<Node>(name, work, count));
  for (const auto & node : nodes) {
    executor->add_node(node->get_node_base_interface());
  }
  executor->spin();
  rclcpp::shutdown();
}
