#include "dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "cells.hpp"
#include "columns.hpp"

namespace quadnet::cli {
namespace {

std::vector<std::string> split(std::string_view text) {
  std::vector<std::string> parts;
  for (std::size_t at = 0; at <= text.size();) {
    const std::size_t end = std::min(text.find(',', at), text.size());
    parts.emplace_back(trimmed(text.substr(at, end - at)));
    at = end + 1;
  }
  return parts;
}

std::set<Index> columns_named(const Sheet& sheet, const NameList& list, std::string_view flag) {
  std::set<Index> columns;
  for (const std::string& argument : list) {
    for (const std::string& name :
         sheet.find(argument) >= 0 ? NameList{argument} : split(argument)) {
      columns.insert(require_column(sheet, name, flag));
    }
  }
  return columns;
}

/// Which column does what; -1 for a role that none has.
struct Roles {
  Index response = -1, weights = -1, offset = -1, groups = -1;
  std::vector<Variable> variables;
  std::vector<Index> used;
};

Roles assign_roles(const Sheet& sheet, const TableOptions& table) {
  Roles roles;
  std::set<Index> taken = columns_named(sheet, table.ignore, "--ignore");
  const std::set<Index> categorical = columns_named(sheet, table.categorical, "--categorical");
  const auto take = [&](const std::optional<std::string>& name, std::string_view flag) -> Index {
    if (!name) return -1;
    const Index column = require_column(sheet, *name, flag);
    detail::require(taken.insert(column).second,
                    fmt::format("{} names a column that has another role", flag));
    roles.used.push_back(column);
    return column;
  };
  roles.response = take(table.response, "--response");
  roles.weights = take(table.weights, "--weights");
  roles.offset = take(table.offset, "--offset");
  roles.groups = take(table.groups, "--groups");
  for (Index c = 0; c < std::ssize(sheet.columns); ++c) {
    if (taken.contains(c) || is_filler(sheet, c)) continue;
    roles.used.push_back(c);
    if (roles.response < 0) {
      roles.response = c;
      continue;
    }
    const bool text = sheet.columns[c].texts.count > 0;
    if (text && !categorical.contains(c)) require_plausible_factor(sheet, c);
    roles.variables.push_back({c});
    if (text || categorical.contains(c)) roles.variables.back().factor = {sheet.columns[c].name};
  }
  detail::require(!roles.variables.empty(), sheet.file +
                                                " needs a response and at least one feature, with "
                                                "commas, semicolons or tabs between the cells");
  require_numbers(sheet, roles.response,
                  "Correct it, write two classes as 0 and 1, or choose another response with "
                  "--response or --ignore");
  for (const Index column : {roles.weights, roles.offset}) {
    if (column >= 0) require_numbers(sheet, column, "Correct it");
  }
  require_clear_decimals(sheet, roles.used);
  return roles;
}

void check_values(const Sheet& sheet, const Roles& roles, std::span<const Index> rows,
                  Family family) {
  const auto reject = [&](Index row, Index column, std::string_view expected) {
    throw std::invalid_argument(fmt::format("{}: {} must be {}",
                                            sheet.place(sheet.line_of(row), sheet.columns[column]),
                                            sheet.values.column(column)[row], expected));
  };
  for (const Index row : rows) {
    if (const char* expected = Loss{family}.objection(sheet.values.column(roles.response)[row]))
      reject(row, roles.response, expected);
    if (roles.weights >= 0 && sheet.values.column(roles.weights)[row] < 0)
      reject(row, roles.weights, "0 or more, as a weight");
  }
}

/// Finds each factor's levels in the given rows, and names the features.
void name_features(const Sheet& sheet, std::span<Variable> variables, std::span<const Index> rows,
                   Dataset& data) {
  Settings& settings = data.settings;
  for (Variable& variable : variables) {
    const std::string& name = sheet.columns[variable.column].name;
    settings.feature_groups.push_back(variable.column);
    if (!variable.factor) {
      settings.names.push_back(name);
      continue;
    }
    std::set<std::string> levels;
    for (const Index row : rows) levels.insert(level_at(sheet, row, variable.column));
    variable.factor->levels.assign(levels.begin(), levels.end());
    data.provenance.factors.push_back(*variable.factor);
    for (const std::string& level : levels) {
      settings.names.push_back(fmt::format("{}={}", name, level));
      detail::require(sheet.find(settings.names.back()) < 0,
                      fmt::format("\"{}\" is both a column and a level. Rename the column",
                                  printable(settings.names.back())));
    }
    settings.feature_groups.resize(settings.names.size(), variable.column);
  }
}

/// Looks features up by their own name or by their column's.
class FeatureIndex {
 public:
  FeatureIndex(const Sheet& sheet, const Settings& settings) {
    for (Index j = 0; j < std::ssize(settings.names); ++j) {
      const std::string& column = sheet.columns[settings.feature_groups[j]].name;
      features_[column].push_back(j);
      if (column != settings.names[j]) features_[settings.names[j]].push_back(j);
    }
  }

  [[nodiscard]] std::vector<Index> all(const NameList& list, std::string_view flag) const {
    std::vector<Index> found;
    for (const std::string& argument : list) {
      for (const std::string& name :
           features_.contains(argument) ? NameList{argument} : split(argument)) {
        const auto at = features_.find(name);
        detail::require(
            at != features_.end(),
            fmt::format("{} names \"{}\", which is not a feature", flag, printable(name)));
        found.insert(found.end(), at->second.begin(), at->second.end());
      }
    }
    return found;
  }

  /// Calls take(feature, value) for each NAME=VALUE.
  template <class Take>
  void assign(const std::vector<std::string>& list, std::string_view flag, const Take& take) const {
    for (const std::string& argument : list) {
      const bool single = features_.contains(argument.substr(0, argument.rfind('=')));
      for (const std::string& item : single ? NameList{argument} : split(argument)) {
        const std::size_t equals = item.rfind('=');
        detail::require(equals != std::string::npos,
                        fmt::format("{} takes COLUMN=VALUE, not \"{}\"", flag, printable(item)));
        for (const Index j : all({item.substr(0, equals)}, flag))
          take(j, std::string_view(item).substr(equals + 1));
      }
    }
  }

 private:
  std::map<std::string, std::vector<Index>> features_;
};

double number(std::string_view text, std::string_view flag) {
  double value = 0;
  detail::require(parse_number(text, value),
                  fmt::format("{}: \"{}\" is not a number", flag, printable(text)));
  return value;
}

void apply_feature_options(const Sheet& sheet, const FeatureOptions& options, Settings& settings) {
  const FeatureIndex index(sheet, settings);
  const std::size_t features = settings.names.size();
  settings.interact = index.all(options.interact, "--interact");
  settings.interact_with = index.all(options.interact_with, "--interact-with");
  if (!options.penalty_factors.empty()) settings.penalty_factors.assign(features, 1);
  index.assign(options.penalty_factors, "--penalty-factor", [&](Index j, std::string_view value) {
    settings.penalty_factors[j] = number(value, "--penalty-factor");
  });
  settings.product_bounds = options.all;
  if (!options.bounds.empty() || options.all.lower != -infinity || options.all.upper != infinity) {
    settings.main_bounds.assign(features, options.all);
  }
  index.assign(options.bounds, "--bounds", [&](Index j, std::string_view value) {
    const std::size_t colon = value.find(':');
    detail::require(colon != std::string_view::npos, "--bounds takes COLUMN=LOWER:UPPER");
    settings.main_bounds[j] = {
        colon == 0 ? -infinity : number(value.substr(0, colon), "--bounds"),
        colon + 1 == value.size() ? infinity : number(value.substr(colon + 1), "--bounds")};
  });
}

/// Equal values, or equal texts, get equal labels on every process.
std::vector<Index> labels_of(const Sheet& sheet, Index column, std::span<const Index> rows,
                             Index shift = 0) {
  std::vector<Index> labels;
  for (const Index row : rows)
    labels.push_back(std::bit_cast<std::int64_t>(sheet.values.column(column)[row + shift] + 0.0));
  return labels;
}

std::vector<std::vector<Index>> read_fold_file(const std::string& file, const Sheet& table,
                                               std::span<const Index> rows) {
  const Sheet sheet =
      read_sheet(file, {.header = true, .as_text = [](const std::string&) { return true; }});
  detail::require(sheet.total_rows == table.total_rows,
                  fmt::format("{} has {} rows below its header, but {} has {}", file,
                              sheet.total_rows, table.file, table.total_rows));
  std::vector<std::vector<Index>> repeats;
  for (Index c = 0; c < std::ssize(sheet.columns); ++c) {
    if (is_filler(sheet, c)) continue;
    complete_rows(sheet, {&c, 1}, false, "Every row needs a fold");
    repeats.push_back(labels_of(sheet, c, rows, table.first_row));
  }
  detail::require(!repeats.empty(), file + " has no named column of fold labels");
  return repeats;
}

}  // namespace

ReadOptions read_options(const TableOptions& table, Share share) {
  std::set<std::string> texts(table.categorical.begin(), table.categorical.end());
  for (const std::string& argument : table.categorical) {
    for (const std::string& name : split(argument)) texts.insert(name);
  }
  if (table.groups) texts.insert(*table.groups);
  // Levels must be the same on every process, so then each reads all rows.
  return {table.header, table.decimal,
          [texts](const std::string& name) { return texts.contains(name); },
          table.categorical.empty() ? share : Share{}};
}

Dataset make_dataset(const Sheet& sheet, const Options& options, Share share) {
  Roles roles = assign_roles(sheet, options.table);
  const std::vector<Index> complete = complete_rows(sheet, roles.used, options.table.drop_missing,
                                                    "Fill it in, or give --drop-missing");
  const bool whole = sheet.values.rows() == sheet.total_rows &&
                     (!sheet.lines.empty() || !options.table.categorical.empty());
  detail::require(!complete.empty() || share.size > 1,
                  "every row of " + sheet.file + " has a missing value");
  check_values(sheet, roles, complete, options.settings.family);

  Dataset data{.settings = options.settings, .folds = options.folds};
  name_features(sheet, roles.variables, complete, data);
  apply_feature_options(sheet, options.features, data.settings);
  if (data.provenance.factors.empty()) data.settings.feature_groups.clear();

  const Share mine = whole ? share : Share{};
  const std::span<const Index> rows(complete.begin() + mine.begin(std::ssize(complete)),
                                    complete.begin() + mine.end(std::ssize(complete)));
  data.dropped = mine.rank == 0 ? sheet.values.rows() - std::ssize(complete) : 0;
  data.features = feature_table(sheet, roles.variables, rows);
  data.y = values_of(sheet, roles.response, rows);
  if (roles.weights >= 0) data.settings.weights = values_of(sheet, roles.weights, rows);
  if (roles.offset >= 0) data.settings.offset = values_of(sheet, roles.offset, rows);
  if (roles.groups >= 0) data.folds.groups = labels_of(sheet, roles.groups, rows);
  if (options.fold_file) data.folds.labels = read_fold_file(*options.fold_file, sheet, rows);
  data.provenance.response = sheet.columns[roles.response].name;
  data.provenance.weights = options.table.weights;
  data.provenance.offset = options.table.offset;
  return data;
}

Dataset load_dataset(const Options& options, Share share) {
  return make_dataset(read_sheet(options.table.file, read_options(options.table, share)), options,
                      share);
}

}  // namespace quadnet::cli
