#include "columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace quadnet::cli {
namespace {

[[noreturn]] void reject(const Sheet& sheet, const SheetColumn& column, const Sighting& cell,
                         std::string_view why) {
  throw std::invalid_argument(
      fmt::format("{}: \"{}\" {}", sheet.place(cell.line, column), printable(cell.text, 60), why));
}

/// Text such as "12%", "$5", "1 234" or a date: digits, with hardly a letter among them.
bool looks_like_a_quantity(std::string_view text) {
  const std::size_t digit = text.find_first_of("0123456789");
  const auto letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return digit <= 4 && std::ranges::none_of(text.substr(0, digit), letter);
}

}  // namespace

Index require_column(const Sheet& sheet, const std::string& name, std::string_view purpose) {
  const Index column = sheet.find(name);
  if (column >= 0) return column;
  std::string names;
  for (const SheetColumn& other : sheet.columns) {
    if (names.size() < 200) names += (names.empty() ? "" : ", ") + other.name;
  }
  if (!sheet.has_header && !sheet.lines.empty()) names = "unnamed (or give --header yes): " + names;
  throw std::invalid_argument(
      fmt::format("{} has no column \"{}\", which {} needs. Its columns are {}", sheet.file,
                  printable(name), purpose, printable(names, 150)));
}

bool is_filler(const Sheet& sheet, Index column) {
  const SheetColumn& c = sheet.columns[column];
  if (!c.name.empty() && c.name != "Unnamed: 0") return false;
  const bool empty = c.numbers.count + c.texts.count == 0;
  const bool first =
      std::ranges::all_of(std::span(sheet.columns).first(column),
                          [](const SheetColumn& before) { return before.name.empty(); });
  if (empty || (first && (c.texts.count > 0 || c.points.count + c.commas.count == 0))) return true;
  reject(sheet, c, c.numbers.count > 0 ? c.numbers : c.texts,
         "is in a column without a name. Give it one in the header");
}

void require_numbers(const Sheet& sheet, Index column, std::string_view remedy) {
  const SheetColumn& c = sheet.columns[column];
  if (c.texts.count > 0) reject(sheet, c, c.texts, fmt::format("is not a number. {}", remedy));
}

void require_plausible_factor(const Sheet& sheet, Index column) {
  const SheetColumn& c = sheet.columns[column];
  const Index levels = std::ssize(c.levels);
  if (c.numbers.count > 0 || 2 * std::ranges::count_if(c.levels, looks_like_a_quantity) > levels) {
    require_numbers(sheet, column, "Correct it, or name the column in --categorical or --ignore");
  }
  if (levels > 2 && (levels == c.texts.count || (levels > 20 && 2 * levels > c.texts.count))) {
    reject(sheet, c, c.texts,
           fmt::format("is one of {} different texts, as in an identifier. Name the column in "
                       "--ignore or --categorical",
                       levels));
  }
}

void require_clear_decimals(const Sheet& sheet, std::span<const Index> columns) {
  const SheetColumn* points = nullptr;
  const SheetColumn* commas = nullptr;
  bool decimal_seen = false;
  for (const Index column : columns) {
    const SheetColumn& c = sheet.columns[column];
    if (points == nullptr && c.points.count > 0) points = &c;
    if (commas == nullptr && c.commas.count > 0) commas = &c;
    decimal_seen = decimal_seen || c.decimal_seen;
  }
  if (points != nullptr && commas != nullptr) {
    const bool comma_is_odd = sheet.separator != ';';
    reject(
        sheet, comma_is_odd ? *commas : *points, comma_is_odd ? commas->commas : points->points,
        fmt::format("does not go with \"{}\": use one decimal mark, and no separator of thousands",
                    comma_is_odd ? points->points.text : commas->commas.text));
  }
  const SheetColumn* doubtful = sheet.separator == ';' ? points : commas;
  if (doubtful != nullptr && !decimal_seen) {
    reject(sheet, *doubtful, doubtful == points ? points->points : commas->commas,
           "could have decimals or thousands. Give --decimal point or --decimal comma, and write "
           "no separator of thousands");
  }
}

std::vector<Index> complete_rows(const Sheet& sheet, std::span<const Index> columns, bool drop,
                                 std::string_view remedy) {
  const Index rows = sheet.values.rows();
  std::vector<char> incomplete(rows);
  Index bad_row = rows;
  Index bad_column = 0;
  for (const Index column : columns) {
    const auto values = sheet.values.matrix().col(column);
    if (std::isfinite(values.sum())) continue;
    for (Index i = 0; i < bad_row; ++i) {
      if (std::isfinite(values[i])) continue;
      incomplete[i] = 1;
      if (drop && std::isnan(values[i])) continue;
      bad_row = i;
      bad_column = column;
    }
  }
  if (bad_row < rows) {
    const bool missing = std::isnan(sheet.values.column(bad_column)[bad_row]);
    throw std::invalid_argument(fmt::format(
        "{}: the value is {}. {}", sheet.place(sheet.line_of(bad_row), sheet.columns[bad_column]),
        missing ? "missing" : "infinite", missing ? remedy : "Correct it, or remove the row"));
  }
  std::vector<Index> kept;
  for (Index i = 0; i < rows; ++i) {
    if (incomplete[i] == 0) kept.push_back(i);
  }
  return kept;
}

std::string level_at(const Sheet& sheet, Index row, Index column) {
  const double value = sheet.values.column(column)[row];
  const std::vector<std::string>& levels = sheet.columns[column].levels;
  return levels.empty() ? fmt::format("{}", value) : levels[static_cast<std::size_t>(value)];
}

Table feature_table(const Sheet& sheet, std::span<const Variable> variables,
                    std::span<const Index> rows) {
  Index width = 0;
  bool in_place = std::ssize(rows) == sheet.values.rows() && !variables.empty();
  for (const Variable& variable : variables) {
    in_place = in_place && !variable.factor && variable.column == variables[0].column + width;
    width += variable.width();
  }
  if (in_place) return sheet.values.columns(variables[0].column, width);
  return {
      std::ssize(rows), width, [&](Eigen::Map<Eigen::MatrixXd> features) {
        Index next = 0;
        for (const Variable& variable : variables) {
          auto block = features.middleCols(next, variable.width());
          next += variable.width();
          if (!variable.factor) {
            block = values_of(sheet, variable.column, rows);
            continue;
          }
          std::map<std::string, Index> places;
          for (const std::string& level : variable.factor->levels)
            places.emplace(level, std::ssize(places));
          block.setZero();
          for (Index i = 0; i < block.rows(); ++i) {
            const Sighting cell{1, sheet.line_of(rows[i]),
                                level_at(sheet, rows[i], variable.column)};
            const auto place = places.find(cell.text);
            if (place == places.end())
              reject(
                  sheet, sheet.columns[variable.column], cell,
                  "is a level that the model was not trained on. Correct it, or leave the row out");
            block(i, place->second) = 1;
          }
        }
      }};
}

Eigen::VectorXd values_of(const Sheet& sheet, Index column, std::span<const Index> rows) {
  Eigen::VectorXd values(rows.size());
  std::ranges::transform(rows, values.data(),
                         [from = sheet.values.column(column)](Index i) { return from[i]; });
  return values;
}

}  // namespace quadnet::cli
