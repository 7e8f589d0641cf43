// Reads a warehouse's stock as JSON, and prints what it is worth by category.
#include <algorithm>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace stock {

struct Item {
  std::string name, category;
  int count;
  double price;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Item, name, category, count, price)

std::map<std::string, double> worth(const std::vector<Item> &items) {
  std::map<std::string, double> totals;
  for (const Item &item : items)
    totals[item.category] += item.count * item.price;
  return totals;
}

int scarce(const std::vector<Item> &items, int least) {
  return std::count_if(items.begin(), items.end(), [=](const Item &item) { return item.count < least; });
}

} // namespace stock

int main() {
  try {
    auto items = nlohmann::json::parse(std::cin).at("items").get<std::vector<stock::Item>>();
    nlohmann::json report = {{"title", REPORT_TITLE}, {"worth", stock::worth(items)}, {"scarce", stock::scarce(items, 5)}};
    std::cout << report.dump(2) << '\n';
  } catch (const nlohmann::json::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
